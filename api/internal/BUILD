load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "option_names",
    srcs = ["option_names.cc"],
    hdrs = ["option_names.h"],
    deps = [
        "//planner:plan",
        "//runtime:interfaces",
    ],
)

memfit_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    deps = [
        "//kernels/cuda:open",
        "//runtime",
    ],
)

memfit_library(
    name = "file_kind",
    srcs = ["file_kind.cc"],
    hdrs = ["file_kind.h"],
    deps = [
        "//graph/io:npy",
        "//graph/io:proto",
    ],
)

memfit_library(
    name = "internal",
    srcs = [
        "control_kernels.cc",
        "plan_bytes.cc",
        "plan_cache.cc",
        "segments.cc",
        "trial_plan.cc",
    ],
    hdrs = [
        "control_kernels.h",
        "plan_bytes.h",
        "plan_cache.h",
        "segments.h",
        "trial_plan.h",
    ],
    deps = [
        "//api/internal/weights",
        "//planner",
    ],
)
