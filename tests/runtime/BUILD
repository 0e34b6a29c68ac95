load("//bazel:rules.bzl", "memfit_cli_test", "memfit_library", "memfit_test")

memfit_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    copts = ["-O0"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base/internal:testing",
        "//planner/analysis",
        "//runtime",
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
        ":testing",
        "//runtime:dlpack",
    ],
)

memfit_test(
    name = "model_memory_test",
    data = ["accumulate.txtpb"],
    deps = [
        ":testing",
        "//api:model",
        "//tests/devices:simulated_device",
    ],
)

memfit_cli_test(
    name = "memory_cli_test",
    data = ["accumulate.txtpb"],
)

memfit_test(
    name = "loading_test",
    deps = ["//tests:runs"],
)

# The sanitizers do not support threads in the child of a fork, and have a heap of their own.
memfit_test(
    name = "fork_test",
    data = ["accumulate.txtpb"],
    tags = ["nosan"],
    deps = ["//tests:runs"],
)

memfit_cli_test(
    name = "process_test",
    data = ["//python:package"],
    env = {"PYTHONPATH": "python"},
    tags = ["nosan"],
)
