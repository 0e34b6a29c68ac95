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
        "//api/internal:file_kind",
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
        "//report/internal:remedies",
    ],
)

genrule(
    name = "version",
    srcs = ["//:pyproject.toml"],
    outs = ["version.h"],
    cmd = "sed -n 's/^version = /#define MEMFIT_VERSION /p' $< >$@",
)

memfit_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = [
        "flags.h",
        "version.h",
    ],
    # Parsing flags needs no speed, and CLI11 is slow to optimise.
    copts = ["-O0"],
    deps = [
        ":graph_commands",
        ":output",
        ":pack_command",
        "//api/internal:option_names",
        "//base",
        "@cli11",
    ],
)

cc_binary(
    name = "memfit",
    srcs = ["main.cc"],
    copts = ["-O0"],
    visibility = ["//visibility:public"],
    deps = [
        ":flags",
        ":output",
        "//kernels/cuda/driver:on_demand",
    ],
)
