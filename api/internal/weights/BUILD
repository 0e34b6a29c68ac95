load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "weights",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//api/internal:devices",
        "//kernels:recipe",
    ],
)
