load("//bazel:rules.bzl", "memfit_cli_test", "memfit_test")

memfit_test(
    name = "onnx_test",
    srcs = [
        "conformance_test.cc",
        "operator_table_test.cc",
    ],
    data = [
        "//:docs/operators.md",
        "@onnx//:node_tests",
    ],
    deps = ["//api:model"],
)

memfit_cli_test(
    name = "features_test",
    data = ["//examples/decode"],
)
