load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "buffer",
    srcs = ["buffer.cc"],
    hdrs = ["buffer.h"],
    deps = ["//base"],
)

memfit_library(
    name = "pack_types",
    hdrs = ["pack.h"],
    deps = [":buffer"],
)

memfit_library(
    name = "packing",
    srcs = ["pack.cc"],
    linkopts = ["-pthread"],
    deps = ["//planner/packing/strategies"],
)

memfit_library(
    name = "verify",
    srcs = ["verify.cc"],
    hdrs = ["verify.h"],
    deps = [":buffer"],
)

memfit_library(
    name = "table",
    srcs = [
        "csv.cc",
        "table.cc",
    ],
    hdrs = [
        "csv.h",
        "table.h",
    ],
    deps = [":buffer"],
)

memfit_test(
    name = "packing_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":packing",
        ":table",
        ":verify",
        "//planner/packing/internal:generate",
    ],
)
