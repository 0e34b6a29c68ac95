load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = [
        "plan.h",
        "plan_options.h",
    ],
    deps = ["//graph"],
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
    name = "figures",
    srcs = ["figures.cc"],
    hdrs = ["figures.h"],
    deps = ["//planner/analysis"],
)

memfit_library(
    name = "planner",
    srcs = [
        "maximize.cc",
        "planner.cc",
    ],
    hdrs = [
        "maximize.h",
        "planner.h",
    ],
    deps = [
        "//planner/io",
        "//planner/search",
    ],
)

memfit_test(
    name = "planner_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":planner",
        "//tests:test_graph",
    ],
)
