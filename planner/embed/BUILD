load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "embed",
    srcs = glob(
        [
            "*.cc",
            "internal/*.cc",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob([
        "*.h",
        "internal/*.h",
    ]),
    deps = ["//planner"],
)

memfit_test(
    name = "embed_test",
    deps = [
        ":embed",
        "//tests:test_graph",
    ],
)
