load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "remedies",
    srcs = ["remedies.cc"],
    hdrs = ["remedies.h"],
    copts = ["-O1"],
    deps = [
        "//api:model",
        "//report",
    ],
)

memfit_library(
    name = "internal",
    srcs = [
        "peak.cc",
        "stored_values.cc",
    ],
    hdrs = [
        "peak.h",
        "stored_values.h",
    ],
    copts = ["-O1"],
    deps = [
        "//planner/analysis",
        "//report:report_types",
    ],
)
