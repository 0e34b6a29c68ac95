load("//bazel:rules.bzl", "memfit_cli_test")

memfit_cli_test(name = "pack_cli_test")
