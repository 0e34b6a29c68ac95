load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "base",
    srcs = ["bytes.cc"],
    hdrs = [
        "bytes.h",
        "id.h",
        "status.h",
    ],
)

memfit_library(
    name = "file",
    srcs = [
        "file.cc",
        "file_writer.cc",
        "input_file.cc",
    ],
    hdrs = [
        "file.h",
        "file_range.h",
        "input_file.h",
    ],
    deps = [
        ":base",
        ":fork",
    ],
)

memfit_library(
    name = "cores",
    srcs = ["cores.cc"],
    hdrs = ["cores.h"],
)

memfit_library(
    name = "fork",
    srcs = ["fork.cc"],
    hdrs = ["fork.h"],
)

memfit_library(
    name = "huge_pages",
    hdrs = ["huge_pages.h"],
)

memfit_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        ":base",
        "@com_google_googletest//:gtest_main",
    ],
)

memfit_test(
    name = "input_file_test",
    deps = [":file"],
)

memfit_test(
    name = "cores_test",
    deps = [":cores"],
)

memfit_test(
    name = "base_test",
    deps = [":file"],
)
