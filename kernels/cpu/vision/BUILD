load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "vision",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # The instruction sets of simd/.
    copts = ["-DHWY_DISABLED_TARGETS='~(HWY_AVX3|HWY_AVX2|HWY_SSE2)'"],
    deps = [
        "//kernels/cpu/common",
        "//kernels/reference",
    ],
)
