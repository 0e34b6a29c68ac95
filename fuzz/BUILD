load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_testonly = True)

memfit_library(
    name = "fuzzer",
    srcs = [
        "checks.cc",
        "fuzzer.cc",
        "mutator.cc",
        "rewiring.cc",
        "seeds.cc",
    ],
    hdrs = [
        "checks.h",
        "fuzzer.h",
        "mutator.h",
        "rewiring.h",
        "seeds.h",
    ],
    copts = ["-O1"],
    data = glob(["seeds/*"]) + [
        "//examples:custom_kernel.txtpb",
        "//examples:opaque.txtpb",
        "//examples/runtime:running_sum.txtpb",
        "@onnx//:node_tests",
        "@onnx//:onnx.proto",
    ],
    deps = [
        "//api:model",
        "//kernels/cuda",
        "//planner/packing:table",
        "//planner/packing:verify",
        "//planner/packing/internal:generate",
        "//report",
        "//tests:test_graph",
    ],
)

memfit_library(
    name = "engine",
    srcs = ["engine.cc"],
    linkopts = ["-Wl,--wrap=__sanitizer_cov_trace_pc"],
    deps = [":fuzzer"],
    alwayslink = True,
)

# For tools/fuzz.sh, which alone installs libFuzzer.
cc_binary(
    name = "fuzz",
    srcs = ["@libfuzzer//:libclang_rt.fuzzer-x86_64.a"],
    tags = ["manual"],
    deps = [":engine"],
)

memfit_test(
    name = "faults_test",
    srcs = [
        "corrupt_plan_test.cc",
        "failed_allocation_test.cc",
        "fuzzer_test.cc",
    ],
    linkopts = ["-Wl,--wrap=" + name for name in [
        "aligned_alloc",
        "free",
        "mmap",
        "mprotect",
        "munmap",
        "posix_memalign",
    ]],
    deps = [
        ":fuzzer",
        "//tests:runs",
    ],
)
