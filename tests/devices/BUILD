load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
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
        "//base:testing",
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
        "//runtime:testing",
    ],
)
