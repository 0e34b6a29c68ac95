load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "input_file",
    srcs = ["input_file.cc"],
    hdrs = ["input_file.h"],
    deps = [
        "//base:file_types",
        "//base:fork",
    ],
)

memfit_library(
    name = "pages",
    srcs = ["pages.cc"],
    hdrs = [
        "huge_pages.h",
        "pages.h",
    ],
    deps = ["//base"],
)

memfit_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "//base",
        "@com_google_googletest//:gtest_main",
    ],
)

memfit_test(
    name = "input_file_test",
    deps = ["//base:file"],
)
