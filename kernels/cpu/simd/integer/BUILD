load("//bazel:rules.bzl", "memfit_library")

memfit_library(
    name = "integer",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # The compiler vectorises these plain loops. There are hundreds, and they mostly wait for
    # memory, so they are not compiled for AVX-512.
    copts = [
        "-DHWY_DISABLED_TARGETS='~(HWY_AVX2|HWY_SSE2)'",
        "-fvect-cost-model=dynamic",
    ],
    visibility = ["//kernels:__subpackages__"],
    deps = ["//kernels/cpu/simd"],
)
