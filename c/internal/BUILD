load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "internal",
    srcs = ["boundary.cc"],
    hdrs = ["boundary.h"],
    deps = [
        "//base",
        "//c:error",
    ],
)
