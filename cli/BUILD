load("//bazel:rules.bzl", "memfit_library")

memfit_library(
    name = "json",
    hdrs = ["json.h"],
    deps = ["@nlohmann_json//:json"],
)

memfit_library(
    name = "output",
    srcs = [
        "held_signals.cc",
        "notice.cc",
        "output_files.cc",
    ],
    hdrs = [
        "held_signals.h",
        "notice.h",
        "output_files.h",
    ],
    copts = ["-O1"],
    deps = [
        "//base:file",
        "//report",
    ],
)

memfit_library(
    name = "pack_command",
    srcs = ["pack_command.cc"],
    hdrs = ["pack_command.h"],
    deps = [
        ":json",
        ":output",
        "//base:file",
        "//planner/packing",
        "//planner/packing:table",
        "//planner/packing:verify",
    ],
)

memfit_library(
    name = "graph_commands",
    srcs = [
        "plan_commands.cc",
        "profile.cc",
        "run_command.cc",
        "summary.cc",
        "tensor_files.cc",
    ],
    hdrs = [
        "graph_commands.h",
        "profile.h",
        "summary.h",
        "tensor_files.h",
    ],
    copts = ["-O1"],
    deps = [
        ":json",
        ":output",
        "//api:model",
        "//report:remedies",
    ],
)

cc_binary(
    name = "memfit",
    srcs = ["main.cc"],
    # Parsing flags needs no speed, and CLI11 is slow to optimise.
    copts = ["-O0"],
    visibility = ["//visibility:public"],
    deps = [
        ":graph_commands",
        ":output",
        ":pack_command",
        "//api:option_names",
        "//base",
        "//kernels/cuda/driver:on_demand",
        "@cli11",
    ],
)
