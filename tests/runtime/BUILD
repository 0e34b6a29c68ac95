load("//bazel:rules.bzl", "memfit_cli_test", "memfit_test")

memfit_test(
    name = "model_memory_test",
    data = ["accumulate.txtpb"],
    deps = [
        "//api:model",
        "//runtime:testing",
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
