load("//bazel:rules.bzl", "memfit_library")

memfit_library(
    name = "verify",
    srcs = [
        "races.cc",
        "replay.cc",
        "structure.cc",
        "verify.cc",
    ],
    hdrs = [
        "races.h",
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
