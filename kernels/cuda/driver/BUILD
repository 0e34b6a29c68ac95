load("//bazel:cuda.bzl", "NEEDS_CUDA", "cuda_object", "if_cuda")
load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "launch",
    hdrs = ["launch.h"],
    target_compatible_with = NEEDS_CUDA,
    deps = [
        "//kernels/cuda:gpu_stream",
        "@local_cuda//:toolkit",
    ],
)

cuda_object(
    name = "launch_object",
    src = "launch.cu",
    deps = [":launch"],
)

memfit_library(
    name = "driver",
    srcs = [
        "blas.cc",
        "calls.cc",
        "cuda_device.cc",
        "cuda_memory.cc",
        "cuda_stream.cc",
        "dnn.cc",
        ":launch_object",
    ],
    hdrs = [
        "blas.h",
        "calls.h",
        "cuda_memory.h",
        "cuda_stream.h",
        "dnn.h",
    ],
    copts = ["-O1"],
    linkstatic = True,
    deps = [
        ":launch",
        "//kernels/cuda:open",
        "//kernels/cuda:requirements",
    ],
    alwayslink = True,
)

# Not cc_shared_library, which drops the -l flags of the prebuilt dependencies.
cc_binary(
    name = "libmemfit_cuda.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-soname,libmemfit_cuda.so",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    deps = [":driver"],
)

# Builds the library, if there is a toolkit, and puts it on a program's search path. The program
# uses none of its symbols, so the linker does not make it load the library at the start.
cc_library(
    name = "on_demand",
    srcs = if_cuda([":libmemfit_cuda.so"]),
)

memfit_test(
    name = "descriptors_test",
    deps = [":driver"],
)
