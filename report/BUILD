load("//bazel:rules.bzl", "memfit_cli_test", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "report_types",
    hdrs = ["report.h"],
)

memfit_library(
    name = "report",
    srcs = [
        "html.cc",
        "plan_report.cc",
        "table_report.cc",
    ],
    hdrs = [
        "plan_report.h",
        "table_report.h",
    ],
    copts = ["-O1"],
    deps = [
        "//planner:figures",
        "//planner/packing",
        "//planner/packing:table",
        "//report/internal",
        "//report/page",
        "@nlohmann_json//:json",
    ],
)

memfit_cli_test(
    name = "report_test",
    data = [
        "//examples:opaque.txtpb",
        "//examples:resnet18.txtpb",
    ],
)
