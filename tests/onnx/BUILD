load("//bazel:rules.bzl", "memfit_test")

memfit_test(
    name = "conformance_test",
    data = ["@onnx//:node_tests"],
    deps = ["//api:model"],
)
