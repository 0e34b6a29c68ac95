load("//bazel:rules.bzl", "memfit_library")

memfit_library(
    name = "simd",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # Three instruction sets are enough: AVX-512, AVX2 and the baseline.
    copts = ["-DHWY_DISABLED_TARGETS='~(HWY_AVX3|HWY_AVX2|HWY_SSE2)'"],
    visibility = ["//kernels:__subpackages__"],
    deps = [
        "//graph/tensor",
        "@highway//:hwy",
    ],
)
