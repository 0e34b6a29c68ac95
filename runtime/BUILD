load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "kernel",
    hdrs = ["kernel.h"],
)

memfit_library(
    name = "interfaces",
    hdrs = [
        "allocator.h",
        "device.h",
        "place.h",
        "run_options.h",
    ],
    deps = ["//base"],
)

memfit_library(
    name = "allocators",
    srcs = [
        "block.cc",
        "context.cc",
        "direct_allocator.cc",
        "pool.cc",
        "spill_arena.cc",
        "stream_cache.cc",
    ],
    hdrs = [
        "block.h",
        "context.h",
        "direct_allocator.h",
        "pool.h",
        "spill_arena.h",
        "stream_cache.h",
    ],
    deps = ["//runtime/host"],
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
        "//graph/tensor",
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
        "executor.cc",
        "state.cc",
    ],
    hdrs = [
        "arena.h",
        "executor.h",
        "state.h",
    ],
    deps = ["//runtime/internal"],
)
