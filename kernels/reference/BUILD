load("//bazel:rules.bzl", "memfit_library")

memfit_library(
    name = "reference",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//kernels:elementwise_ops",
        "//kernels:generator",
        "//kernels:recipe",
    ],
)
