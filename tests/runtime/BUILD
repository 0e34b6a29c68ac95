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
