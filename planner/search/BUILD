load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "shape_bounds",
    srcs = ["shape_bounds.cc"],
    hdrs = ["shape_bounds.h"],
    deps = ["//planner"],
)

memfit_library(
    name = "search",
    srcs = [
        "candidates.cc",
        "deferred_bound.cc",
        "plan_search.cc",
    ],
    hdrs = [
        "candidates.h",
        "deferred_bound.h",
        "plan_search.h",
    ],
    deps = [
        "//planner:figures",
        "//planner/tiling",
    ],
)
