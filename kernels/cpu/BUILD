load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "cpu",
    srcs = ["cpu_target.cc"],
    hdrs = ["cpu_target.h"],
    deps = [
        "//kernels/cpu/conv",
        "//kernels/cpu/movement",
        "//kernels/cpu/recurrent",
        "//kernels/cpu/reduce",
        "//kernels/cpu/signal",
        "//kernels/cpu/vision",
        "//kernels/reference",
    ],
)
