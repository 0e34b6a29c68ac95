load("//bazel:rules.bzl", "memfit_library", "memfit_test")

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
        "bindings.cc",
        "constant.cc",
        "footprint.cc",
        "graph.cc",
        "literal.cc",
        "twins.cc",
    ],
    hdrs = [
        "attributes.h",
        "bindings.h",
        "constant.h",
        "footprint.h",
        "graph.h",
        "literal.h",
        "twins.h",
    ],
    implementation_deps = ["//base:huge_pages"],
    deps = [
        ":tensor_type",
        "//base:file",
    ],
)

# The op definitions and the builder need each other: ops expand into other ops.
memfit_library(
    name = "ops",
    srcs = glob(["ops/*.cc"]) + [
        "builder.cc",
        "builder_float16.cc",
        "builder_inline.cc",
        "builder_twins.cc",
        "effort.cc",
        "evaluator.cc",
        "op.cc",
        "opaque.cc",
        "prune.cc",
        "remainder.cc",
        "validate.cc",
    ],
    hdrs = glob(["ops/*.h"]) + [
        "builder.h",
        "effort.h",
        "evaluator.h",
        "op.h",
        "opaque.h",
        "prune.h",
        "remainder.h",
        "validate.h",
    ],
    deps = [":graph"],
)

memfit_test(
    name = "graph_test",
    deps = [
        ":ops",
        "//tests:test_graph",
    ],
)
