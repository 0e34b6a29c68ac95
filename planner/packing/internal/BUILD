load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "generate",
    srcs = ["generate.cc"],
    hdrs = ["generate.h"],
    deps = ["//planner/packing"],
)

memfit_library(
    name = "internal",
    srcs = [
        "bounds.cc",
        "occupancy.cc",
        "partition.cc",
        "problem.cc",
    ],
    hdrs = [
        "bounds.h",
        "occupancy.h",
        "partition.h",
        "problem.h",
        "rng.h",
        "work_limit.h",
    ],
    deps = ["//planner/packing:pack_types"],
)
