load("//bazel:rules.bzl", "memfit_library", "memfit_test")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "threads",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:cores",
        "//base:fork",
        "@highway//:hwy",
    ],
)

memfit_test(
    name = "thread_pool_test",
    deps = [":threads"],
)
