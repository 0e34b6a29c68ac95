load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "recipe",
    srcs = ["recipe.cc"],
    hdrs = [
        "bounds.h",
        "recipe.h",
    ],
    deps = [
        "//planner:target",
        "//runtime:kernel",
    ],
)

memfit_library(
    name = "elementwise_ops",
    srcs = ["elementwise_ops.cc"],
    hdrs = ["elementwise_ops.h"],
    deps = [
        "//graph:ops",
        "//planner:target",
    ],
)

memfit_library(
    name = "generator",
    srcs = ["generator.cc"],
    hdrs = ["generator.h"],
    # Random numbers are the same with and without fused multiply-adds.
    copts = ["-ffp-contract=off"],
    deps = [
        "//graph",
        "//runtime:interfaces",
    ],
)

memfit_library(
    name = "view_layouts",
    hdrs = ["view_layouts.h"],
    deps = ["//planner:target"],
)
