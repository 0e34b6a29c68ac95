load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

# The plain loops here are for the compiler to vectorise.
memfit_library(
    name = "elementwise",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-fvect-cost-model=dynamic"],
    deps = [
        "//kernels:elementwise_ops",
        "//kernels/cpu/common",
        "//kernels/cpu/simd/integer",
    ],
)
