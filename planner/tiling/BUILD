load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "tiling",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//planner/buffers"],
)
