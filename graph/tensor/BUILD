load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "tensor",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:file",
        "//base/internal:pages",
    ],
)
