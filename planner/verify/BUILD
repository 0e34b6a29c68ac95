load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "verify",
    srcs = ["verify.cc"],
    hdrs = ["verify.h"],
    deps = ["//planner/verify/internal"],
)
