load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "grids",
    hdrs = glob(["*.h"]),
    deps = ["//graph/tensor"],
)
