load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

# The plain loops here are for the compiler to vectorise.
memfit_library(
    name = "reduce",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-fvect-cost-model=dynamic"],
    deps = ["//kernels/cpu/common"],
)
