load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "common",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//kernels:recipe",
        "//kernels/cpu/simd",
        "//kernels/cpu/simd/quantized",
        "//kernels/cpu/threads",
    ],
)
