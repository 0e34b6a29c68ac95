load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "kernel",
    hdrs = ["kernel.h"],
)
