load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//:__subpackages__"])

# Nothing in this package needs the toolkit. What does is in driver/.
memfit_library(
    name = "gpu_stream",
    hdrs = [
        "gpu_device.h",
        "gpu_stream.h",
    ],
    deps = [
        "//kernels:recipe",
        "//kernels/cuda/grids",
        "//runtime:allocators",
    ],
)

memfit_library(
    name = "cuda",
    srcs = [
        "arithmetic.cc",
        "conv_pool.cc",
        "cuda_target.cc",
        "formula.cc",
        "implicit_gemm.cc",
        "launches.cc",
        "moves.cc",
        "products.cc",
        "tiled_gemm.cc",
    ],
    hdrs = [
        "cuda_target.h",
        "formula.h",
        "kernels.h",
        "launches.h",
        "tiled_gemm.h",
    ],
    # This code only describes launches, and GCC's flow warning misfires on it at this level.
    copts = [
        "-O1",
        "-Wno-maybe-uninitialized",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":gpu_stream",
        "//kernels:elementwise_ops",
        "//kernels:view_layouts",
        "//kernels/cpu",
    ],
)

memfit_library(
    name = "open",
    srcs = ["open.cc"],
    hdrs = ["open.h"],
    linkopts = ["-ldl"],
    deps = ["//runtime:allocators"],
)

memfit_library(
    name = "requirements",
    srcs = ["requirements.cc"],
    hdrs = ["requirements.h"],
)

memfit_test(
    name = "requirements_test",
    deps = [":requirements"],
)
