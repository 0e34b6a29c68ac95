load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "buffer",
    srcs = ["buffer.cc"],
    hdrs = ["buffer.h"],
    deps = ["//base"],
)

# The packer. Its interface is pack.h; the other headers are internal.
memfit_library(
    name = "packing",
    srcs = [
        "bounds.cc",
        "first_fit.cc",
        "greedy_strategies.cc",
        "occupancy.cc",
        "pack.cc",
        "pair_search.cc",
        "parts.cc",
        "portfolio.cc",
        "problem.cc",
        "repair_strategy.cc",
        "search.cc",
        "search_strategies.cc",
        "skyline.cc",
        "urgency.cc",
    ],
    hdrs = [
        "bounds.h",
        "budget.h",
        "first_fit.h",
        "noise.h",
        "occupancy.h",
        "pack.h",
        "pair_search.h",
        "parts.h",
        "portfolio.h",
        "problem.h",
        "search.h",
        "skyline.h",
        "strategy.h",
        "urgency.h",
    ],
    linkopts = ["-pthread"],
    deps = [":buffer"],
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

memfit_library(
    name = "generate",
    srcs = ["generate.cc"],
    hdrs = ["generate.h"],
    deps = [":packing"],
)

memfit_test(
    name = "packing_test",
    srcs = [
        "pack_test.cc",
        "search_test.cc",
        "strategy_test.cc",
        "table_test.cc",
        "verify_test.cc",
    ],
    deps = [
        ":generate",
        ":table",
        ":verify",
    ],
)
