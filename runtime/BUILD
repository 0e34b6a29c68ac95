load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "kernel",
    hdrs = ["kernel.h"],
)

memfit_library(
    name = "allocators",
    srcs = [
        "allocator.cc",
        "block.cc",
        "context.cc",
        "direct_allocator.cc",
        "host/host_allocator.cc",
        "host/host_device.cc",
        "host/pages.cc",
        "place.cc",
        "pool.cc",
        "stream_cache.cc",
    ],
    hdrs = [
        "allocator.h",
        "block.h",
        "context.h",
        "device.h",
        "direct_allocator.h",
        "host/host_allocator.h",
        "host/host_device.h",
        "host/pages.h",
        "place.h",
        "pool.h",
        "stream_cache.h",
    ],
    deps = ["//base"],
)

memfit_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = ["tensor.h"],
    deps = [
        ":allocators",
        "//graph",
    ],
)

memfit_library(
    name = "runtime",
    srcs = [
        "arena.cc",
        "executor.cc",
        "frame.cc",
        "operands.cc",
        "program.cc",
    ],
    hdrs = [
        "arena.h",
        "executor.h",
        "frame.h",
        "operands.h",
        "program.h",
        "run_options.h",
    ],
    deps = [
        ":kernel",
        ":tensor",
        "//planner:plan",
    ],
)

memfit_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    copts = ["-O0"],
    deps = [
        ":runtime",
        "//base:testing",
    ],
)

memfit_test(
    name = "runtime_test",
    srcs = ["executor_test.cc"],
    deps = [":testing"],
)
