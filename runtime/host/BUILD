load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "host",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:fork",
        "//base/internal:pages",
        "//runtime:interfaces",
    ],
)
