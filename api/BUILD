load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "option_names",
    srcs = ["option_names.cc"],
    hdrs = ["option_names.h"],
    deps = [
        "//planner:plan",
        "//runtime:allocators",
    ],
)

memfit_library(
    name = "graph_file",
    srcs = ["graph_file.cc"],
    hdrs = ["graph_file.h"],
    deps = [
        "//graph/io:npy",
        "//graph/io:onnx",
        "//planner:saving",
        "//planner/embed",
    ],
)

memfit_library(
    name = "constant_maker",
    srcs = ["constant_maker.cc"],
    hdrs = ["constant_maker.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//base:huge_pages",
        "//kernels:recipe",
        "//planner:plan",
        "//runtime:allocators",
    ],
)

memfit_library(
    name = "model",
    srcs = [
        "custom_kernels.cc",
        "devices.cc",
        "file_tables.cc",
        "model.cc",
        "plan_bytes.cc",
        "plan_cache.cc",
        "samples.cc",
        "slab.cc",
        "stages.cc",
        "trial_plan.cc",
        "weights.cc",
    ],
    hdrs = [
        "custom_kernels.h",
        "devices.h",
        "file_tables.h",
        "model.h",
        "plan_bytes.h",
        "plan_cache.h",
        "samples.h",
        "slab.h",
        "stages.h",
        "trial_plan.h",
        "weights.h",
    ],
    implementation_deps = [
        ":constant_maker",
        "//base:huge_pages",
    ],
    deps = [
        ":graph_file",
        "//kernels/cpu",
        "//kernels/cuda",
        "//kernels/cuda:open",
        "//runtime",
    ],
)
