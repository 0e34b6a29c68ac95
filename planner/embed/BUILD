load("//bazel:rules.bzl", "memfit_library", "memfit_test")

memfit_library(
    name = "embed",
    srcs = [
        "c_header.cc",
        "lowering.cc",
        "opaque_graph.cc",
    ],
    hdrs = [
        "c_header.h",
        "lowering.h",
        "opaque_graph.h",
    ],
    visibility = ["//visibility:public"],
    deps = ["//planner"],
)

memfit_test(
    name = "embed_test",
    deps = [
        ":embed",
        "//tests:test_graph",
    ],
)
