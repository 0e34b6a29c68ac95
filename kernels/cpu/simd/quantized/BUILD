load("//bazel:rules.bzl", "memfit_library")

memfit_library(
    name = "quantized",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # The instruction sets of the folder above, and AVX-512 with VNNI.
    copts = ["-DHWY_DISABLED_TARGETS='~(HWY_AVX3_DL|HWY_AVX3|HWY_AVX2|HWY_SSE2)'"],
    visibility = ["//kernels:__subpackages__"],
    deps = ["//kernels/cpu/simd"],
)
