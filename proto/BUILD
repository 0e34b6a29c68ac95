load("//bazel:rules.bzl", "memfit_proto_library")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.proto"]))

memfit_proto_library(
    name = "graph",
    src = "graph.proto",
)

memfit_proto_library(
    name = "plan",
    src = "plan.proto",
    imports = ["graph.proto"],
    deps = [":graph"],
)

memfit_proto_library(
    name = "document",
    src = "document.proto",
    imports = [
        "graph.proto",
        "plan.proto",
    ],
    deps = [":plan"],
)
