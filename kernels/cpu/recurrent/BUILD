load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "recurrent",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = [
        # The instruction sets of //kernels/cpu/simd.
        "-DHWY_DISABLED_TARGETS='~(HWY_AVX3|HWY_AVX2|HWY_SSE2)'",
        # The plain loops here are for the compiler to vectorise.
        "-fvect-cost-model=dynamic",
    ],
    deps = [
        "//kernels/cpu/gemm",
        "@highway//:hwy",
    ],
)
