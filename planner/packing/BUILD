load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "buffer",
    srcs = ["buffer.cc"],
    hdrs = ["buffer.h"],
    deps = ["//base"],
)

memfit_library(
    name = "packing",
    srcs = ["pack.cc"],
    hdrs = ["pack.h"],
    deps = [":buffer"],
)
