load("//bazel:rules.bzl", "memfit_library", "memfit_test")

memfit_library(
    name = "tuned_kernels",
    testonly = True,
    srcs = ["tuned_kernels.cc"],
    hdrs = ["tuned_kernels.h"],
    copts = ["-O0"],
    deps = [
        "//tests:runs",
        "@highway//:hwy",
    ],
)

memfit_test(
    name = "kernels_test",
    srcs = glob(["*_test.cc"]),
    deps = [":tuned_kernels"],
)
