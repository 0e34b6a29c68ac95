load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "tensor_type",
    srcs = [
        "dtype.cc",
        "layout.cc",
        "tensor_type.cc",
    ],
    hdrs = [
        "dtype.h",
        "layout.h",
        "tensor_type.h",
    ],
    deps = ["//base"],
)

memfit_library(
    name = "graph",
    srcs = [
        "attributes.cc",
        "constant.cc",
        "graph.cc",
        "literal.cc",
    ],
    hdrs = [
        "attributes.h",
        "constant.h",
        "graph.h",
        "literal.h",
    ],
    deps = [":tensor_type"],
)
