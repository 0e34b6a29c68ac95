load("//bazel:rules.bzl", "memfit_cli_test", "memfit_library", "memfit_test")

package(default_testonly = True)

memfit_library(
    name = "test_graph",
    srcs = [
        "random_graph.cc",
        "test_graph.cc",
    ],
    hdrs = [
        "random_graph.h",
        "test_graph.h",
    ],
    copts = ["-O0"],
    visibility = ["//visibility:public"],
    deps = [
        "//graph:ops",
        "//runtime",
    ],
)

memfit_library(
    name = "runs",
    srcs = ["runs.cc"],
    hdrs = ["runs.h"],
    copts = ["-O1"],
    visibility = ["//visibility:public"],
    deps = [
        ":test_graph",
        "//api:model",
        "//base:testing",
    ],
)

# A library, so that two programs share one compilation.
memfit_library(
    name = "onednn_kernel_cases",
    srcs = ["onednn_kernels_test.cc"],
    copts = ["-O0"],
    deps = [":runs"],
    alwayslink = True,
)

memfit_test(
    name = "kernels_test",
    srcs = ["simd_kernels_test.cc"],
    deps = [
        ":onednn_kernel_cases",
        ":runs",
        "@highway//:hwy",
    ],
)

cc_test(
    name = "kernels_avx2_test",
    env = {"ONEDNN_MAX_CPU_ISA": "AVX2"},
    deps = [":onednn_kernel_cases"],
)

memfit_test(
    name = "model_test",
    srcs = [
        "hazards_test.cc",
        "random_graph_test.cc",
        "saving_test.cc",
    ],
    deps = [":runs"],
)

# A program of its own, because it replaces malloc.
memfit_test(
    name = "allocation_test",
    data = ["//examples:resnet18.txtpb"],
    linkopts = ["-Wl,--wrap=dnnl_primitive_execute"],
    deps = [
        ":runs",
        "@onednn",
    ],
)

memfit_cli_test(
    name = "cli_test",
    data = ["//examples:resnet18.txtpb"],
)

memfit_cli_test(name = "pack_cli_test")
