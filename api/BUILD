load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "graph_file",
    srcs = ["graph_file.cc"],
    hdrs = ["graph_file.h"],
    deps = [
        "//api/internal:file_kind",
        "//graph/io:onnx",
        "//planner/embed",
    ],
)

memfit_library(
    name = "model",
    srcs = [
        "custom_kernels.cc",
        "model.cc",
        "samples.cc",
    ],
    hdrs = [
        "custom_kernels.h",
        "model.h",
        "samples.h",
    ],
    deps = [
        ":graph_file",
        "//api/internal",
        "//kernels/cuda",
        "//planner/search:shape_bounds",
    ],
)
