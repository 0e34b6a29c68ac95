load("//bazel:rules.bzl", "memfit_library", "memfit_test")

memfit_library(
    name = "cpu",
    srcs = glob(
        [
            "*.cc",
            "onednn/*.cc",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob([
        "*.h",
        "onednn/*.h",
    ]),
    # The conversions and strided copies are plain loops, for the compiler to vectorise.
    copts = ["-fvect-cost-model=dynamic"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:cores",
        "//base:fork",
        "//kernels:recipe",
        "//kernels:viewed",
        "//kernels/cpu/simd",
        "//kernels/reference",
        "@highway//:hwy",
        "@onednn",
    ],
)

memfit_test(
    name = "thread_pool_test",
    deps = [":cpu"],
)
