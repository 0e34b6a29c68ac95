workspace(name = "memfit")

load("//bazel:prefix.bzl", "prefix_library")
load("//bazel:workspace.bzl", "memfit_workspace")

memfit_workspace()

prefix_library(
    name = "libfuzzer",
    files = ["lib/clang/21/lib/linux/libclang_rt.fuzzer-x86_64.a"],
    spec = "//:tools/fuzz_env.txt",
    target = "libfuzzer",
)
