load("//bazel:rules.bzl", "memfit_library")

memfit_library(
    name = "verify",
    srcs = [
        "replay.cc",
        "structure.cc",
        "verify.cc",
    ],
    hdrs = [
        "replay.h",
        "structure.h",
        "verify.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//graph:ops",
        "//planner:plan",
    ],
)
