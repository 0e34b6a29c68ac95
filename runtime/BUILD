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
        "host/mapped_file_allocator.cc",
        "host/pages.cc",
        "place.cc",
        "pool.cc",
        "scavenger.cc",
        "spill_arena.cc",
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
        "host/mapped_file_allocator.h",
        "host/pages.h",
        "place.h",
        "pool.h",
        "scavenger.h",
        "spill_arena.h",
        "spin_lock.h",
        "stream_cache.h",
    ],
    deps = [
        "//base",
        "//base:fork",
    ],
)

memfit_library(
    name = "tensor",
    srcs = [
        "scope.cc",
        "tensor.cc",
    ],
    hdrs = [
        "scope.h",
        "tensor.h",
    ],
    deps = [
        ":allocators",
        "//graph",
    ],
)

memfit_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    hdrs = ["dlpack.h"],
    deps = [
        ":tensor",
        "@dlpack",
    ],
)

memfit_library(
    name = "runtime",
    srcs = [
        "arena.cc",
        "checker.cc",
        "executor.cc",
        "frame.cc",
        "lanes.cc",
        "operands.cc",
        "program.cc",
        "state.cc",
    ],
    hdrs = [
        "arena.h",
        "asan.h",
        "checker.h",
        "executor.h",
        "frame.h",
        "lanes.h",
        "operands.h",
        "program.h",
        "run_options.h",
        "state.h",
    ],
    deps = [
        ":kernel",
        ":tensor",
        "//graph:ops",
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
        "//planner:streams",
    ],
)

memfit_test(
    name = "runtime_test",
    srcs = [
        "allocators_test.cc",
        "arena_test.cc",
        "checker_test.cc",
        "executor_test.cc",
        "scavenger_test.cc",
        "tensor_test.cc",
    ],
    deps = [
        ":dlpack",
        ":testing",
    ],
)
