load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "graph",
    srcs = [
        "attributes.cc",
        "footprint.cc",
        "graph.cc",
    ],
    hdrs = [
        "attributes.h",
        "footprint.h",
        "graph.h",
    ],
    deps = ["//graph/tensor"],
)

# The op definitions, the patterns and the specializer need each other: ops expand into other ops.
memfit_library(
    name = "ops",
    srcs = [
        "bodies.cc",
        "evaluator.cc",
        "op.cc",
        "opaque.cc",
        "prune.cc",
        "validate.cc",
    ] + glob([
        "ops/*.cc",
        "ops/contrib/*.cc",
        "ops/derived/*.cc",
        "ops/flow/*.cc",
        "ops/quantized/*.cc",
        "ops/recurrent/*.cc",
        "ops/signal/*.cc",
        "ops/vision/*.cc",
        "rewrites/*.cc",
        "specialize/*.cc",
    ]),
    hdrs = [
        "bodies.h",
        "evaluator.h",
        "op.h",
        "opaque.h",
        "prune.h",
        "validate.h",
    ] + glob([
        "ops/*.h",
        "ops/contrib/*.h",
        "ops/derived/*.h",
        "ops/flow/*.h",
        "ops/quantized/*.h",
        "ops/recurrent/*.h",
        "rewrites/*.h",
        "specialize/*.h",
    ]),
    deps = [":graph"],
)

memfit_test(
    name = "graph_test",
    deps = [
        ":ops",
        "//tests:test_graph",
    ],
)
