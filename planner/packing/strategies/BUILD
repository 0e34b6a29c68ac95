load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "strategies",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = ["//planner/packing/internal"],
)

memfit_test(
    name = "strategies_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//planner/packing",
        "//planner/packing:verify",
        "//planner/packing/internal:generate",
    ],
)
