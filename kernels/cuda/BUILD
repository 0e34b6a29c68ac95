load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

# Nothing in this package needs the toolkit. What does is in driver/.
memfit_library(
    name = "gpu_stream",
    hdrs = glob(["grids/*.h"]) + [
        "gpu_device.h",
        "gpu_stream.h",
    ],
    deps = [
        "//graph:tensor_type",
        "//kernels:recipe",
        "//runtime:allocators",
    ],
)

memfit_library(
    name = "cuda",
    srcs = [
        "arithmetic.cc",
        "cuda_target.cc",
        "formula.cc",
        "moves.cc",
        "pieces.cc",
        "products.cc",
        "tiles.cc",
        "unfold.cc",
        "windows.cc",
    ],
    hdrs = [
        "cuda_target.h",
        "formula.h",
        "kernels.h",
        "pieces.h",
        "tiles.h",
    ],
    # This code only describes launches, and GCC's flow warning misfires on it at this level.
    copts = [
        "-O1",
        "-Wno-maybe-uninitialized",
    ],
    deps = [
        ":gpu_stream",
        "//kernels:viewed",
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
