load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

# The plain loops here are for the compiler to vectorise.
memfit_library(
    name = "onednn",
    srcs = glob(["*.cc"]),
    hdrs = ["primitive.h"],
    copts = ["-fvect-cost-model=dynamic"],
    deps = [
        "//kernels/cpu/common",
        "@highway//:hwy",
        "@onednn",
    ],
)
