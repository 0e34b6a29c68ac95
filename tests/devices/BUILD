load("//bazel:cuda.bzl", "NEEDS_GPU")
load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

# Optimised, because it does the arithmetic of whole models.
memfit_library(
    name = "emulation",
    srcs = ["emulation.cc"],
    hdrs = ["emulation.h"],
    deps = ["//kernels/cuda:gpu_stream"],
)

memfit_library(
    name = "simulated_device",
    srcs = [
        "simulated_device.cc",
        "simulated_memory.cc",
    ],
    hdrs = [
        "simulated_device.h",
        "simulated_memory.h",
    ],
    copts = ["-O0"],
    deps = [
        ":emulation",
        "//runtime:allocators",
        "//runtime:kernel",
    ],
)

memfit_library(
    name = "conformance",
    srcs = ["conformance.cc"],
    hdrs = ["conformance.h"],
    copts = ["-O0"],
    deps = [
        "//base/internal:testing",
        "//runtime:allocators",
    ],
    alwayslink = True,
)

memfit_test(
    name = "devices_test",
    srcs = [
        "simulator_test.cc",
        "streams_test.cc",
    ],
    deps = [
        ":conformance",
        ":simulated_device",
        "//planner/verify",
        "//tests/runtime:testing",
    ],
)

memfit_library(
    name = "gpu_cases",
    srcs = [
        "gpu_cases.cc",
        "gpu_kernel_cases.cc",
        "gpu_value_cases.cc",
    ],
    hdrs = ["gpu_cases.h"],
    copts = ["-O0"],
    deps = [
        "//kernels/cuda:gpu_stream",
        "//tests:runs",
    ],
    alwayslink = True,
)

memfit_test(
    name = "simulated_gpu_test",
    deps = [
        ":gpu_cases",
        ":simulated_device",
    ],
)

# It is built everywhere, but is a test only where there is a GPU, so that Bazel never says it passed.
cc_binary(
    name = "real_gpu",
    srcs = ["real_gpu_test.cc"],
    copts = ["-O0"],
    deps = [
        ":conformance",
        ":gpu_cases",
        "//kernels/cuda/driver:on_demand",
    ],
)

sh_test(
    name = "real_gpu_test",
    srcs = [":real_gpu"],
    target_compatible_with = NEEDS_GPU,
)
