load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "conv",
    srcs = glob(["*.cc"]),
    hdrs = ["winograd.h"],
    deps = [
        "//kernels/cpu/gemm",
        "//kernels/cpu/onednn",
    ],
)
