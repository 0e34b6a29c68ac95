load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = ["//graph"],
)

memfit_library(
    name = "streams",
    srcs = ["streams.cc"],
    hdrs = ["streams.h"],
    deps = [":plan"],
)

memfit_library(
    name = "target",
    srcs = [
        "call.cc",
        "target.cc",
    ],
    hdrs = [
        "call.h",
        "target.h",
    ],
    deps = [
        ":plan",
        "//graph:ops",
    ],
)

memfit_library(
    name = "planner",
    srcs = [
        "ceiling.cc",
        "figures.cc",
        "fold.cc",
        "fuse.cc",
        "in_place.cc",
        "lifetimes.cc",
        "offsets.cc",
        "place.cc",
        "planner.cc",
    ],
    hdrs = [
        "ceiling.h",
        "figures.h",
        "fold.h",
        "fuse.h",
        "in_place.h",
        "lifetimes.h",
        "offsets.h",
        "place.h",
        "planner.h",
    ],
    deps = [
        ":streams",
        ":target",
        "//planner/packing",
        "//planner/verify",
    ],
)

memfit_library(
    name = "saving",
    srcs = [
        "plan_file.cc",
        "restore.cc",
    ],
    hdrs = [
        "plan_file.h",
        "restore.h",
    ],
    deps = [
        ":planner",
        "//graph/io:proto",
    ],
)

memfit_test(
    name = "planner_test",
    deps = [
        ":planner",
        "//tests:test_graph",
    ],
)
