load("//bazel:rules.bzl", "memfit_library", "memfit_proto_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "reading",
    srcs = [
        "assembler.cc",
        "dedup_constants.cc",
        "graph_format.cc",
        "location.cc",
        "side_files.cc",
        "wire_format.cc",
    ],
    hdrs = [
        "assembler.h",
        "dedup_constants.h",
        "graph_format.h",
        "location.h",
        "side_files.h",
        "wire_format.h",
    ],
    deps = [
        "//base:file",
        "//graph:ops",
        "@com_google_protobuf//:protobuf",
    ],
)

memfit_library(
    name = "proto",
    srcs = [
        "document.cc",
        "from_proto.cc",
        "to_proto.cc",
    ],
    hdrs = [
        "document.h",
        "from_proto.h",
        "to_proto.h",
    ],
    deps = [
        ":reading",
        "//proto:document",
    ],
)

# In a package of its own, ONNX's schema cannot clash with another copy in the same process. As a
# cord, a tensor's raw_data is left in the file by ParseWithoutTensors, which needs the reflection
# that the lite runtime lacks.
genrule(
    name = "onnx_schema",
    srcs = ["@onnx//:onnx.proto"],
    outs = ["onnx.proto"],
    cmd = "sed -e 's/^package onnx;/package memfit.onnx;/' -e '/^option optimize_for/d' " +
          "-e 's/ raw_data = 9;/ raw_data = 9 [ctype = CORD];/' $< >$@",
)

memfit_proto_library(
    name = "onnx_proto",
    src = "onnx.proto",
    visibility = ["//visibility:private"],
)

memfit_library(
    name = "onnx",
    srcs = [
        "onnx_reader.cc",
        "onnx_tensor.cc",
    ],
    hdrs = [
        "onnx_reader.h",
        "onnx_tensor.h",
    ],
    deps = [
        ":onnx_proto",
        ":reading",
    ],
)

memfit_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [
        "//base:file",
        "//graph",
    ],
)
