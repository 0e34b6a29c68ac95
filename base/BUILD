load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "base",
    srcs = ["bytes.cc"],
    hdrs = [
        "bytes.h",
        "id.h",
        "split_mix.h",
        "status.h",
    ],
)

memfit_library(
    name = "file_types",
    srcs = ["file.cc"],
    hdrs = [
        "file.h",
        "file_range.h",
    ],
    deps = [":base"],
)

memfit_library(
    name = "file",
    srcs = [
        "file_reader.cc",
        "file_writer.cc",
    ],
    deps = ["//base/internal:input_file"],
)

memfit_library(
    name = "fork",
    srcs = [
        "fork.cc",
        "scavenger.cc",
    ],
    hdrs = [
        "fork.h",
        "scavenger.h",
        "spin_lock.h",
    ],
)

memfit_library(
    name = "cores",
    srcs = ["cores.cc"],
    hdrs = ["cores.h"],
)

memfit_test(
    name = "base_test",
    deps = [":file"],
)

memfit_test(
    name = "cores_test",
    deps = [":cores"],
)
