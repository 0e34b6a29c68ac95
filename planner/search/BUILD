load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "shape_bounds",
    srcs = [
        "shape_bounds.cc",
        "shape_samples.cc",
    ],
    hdrs = [
        "shape_bounds.h",
        "shape_samples.h",
    ],
    deps = ["//planner"],
)

memfit_test(
    name = "shape_samples_test",
    srcs = ["shape_samples_test.cc"],
    deps = [":shape_bounds"],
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
