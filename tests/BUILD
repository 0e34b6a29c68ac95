load("//bazel:rules.bzl", "memfit_cli_test", "memfit_library", "memfit_test")

package(default_testonly = True)

memfit_library(
    name = "test_graph",
    srcs = [
        "random_graph.cc",
        "random_network.cc",
        "random_quantized.cc",
        "test_graph.cc",
    ],
    hdrs = [
        "random_graph.h",
        "random_network.h",
        "random_quantized.h",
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
        "//base/internal:testing",
    ],
)

memfit_test(
    name = "model_test",
    srcs = [
        "hazards_test.cc",
        "ordinary_data_test.cc",
        "passes_test.cc",
        "random_graph_test.cc",
        "reference_kernels_test.cc",
        "saving_test.cc",
    ],
    deps = [
        ":runs",
        "//tests/devices:simulated_device",
    ],
)

memfit_test(
    name = "changed_file_test",
    deps = [":runs"],
)

memfit_test(
    name = "segments_test",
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
    data = [
        "program.py",
        "//examples:resnet18.txtpb",
    ],
)

memfit_cli_test(
    name = "float16_test",
    data = ["program.py"],
)

memfit_cli_test(
    name = "narrow_types_test",
    data = ["program.py"],
)

memfit_cli_test(
    name = "gpu_steps_test",
    data = ["program.py"],
)

memfit_cli_test(
    name = "bad_input_test",
    data = ["program.py"],
)

memfit_cli_test(
    name = "side_files_test",
    data = ["program.py"],
)

memfit_cli_test(
    name = "files_test",
    data = ["program.py"] + glob(["frozen/**"]),
)

memfit_cli_test(
    name = "command_line_docs_test",
    data = [
        "program.py",
        "//:docs/command-line.md",
        "//:docs/formats.md",
        "//:pyproject.toml",
        "//examples:opaque.txtpb",
        "//examples:resnet18.txtpb",
    ],
)

memfit_cli_test(name = "pack_cli_test")
