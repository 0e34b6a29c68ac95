load("//bazel:rules.bzl", "memfit_library")

package(default_visibility = ["//:__subpackages__"])

memfit_library(
    name = "signal",
    srcs = glob(["*.cc"]),
    hdrs = ["fft.h"],
    copts = [
        # Complex products are not computed again to turn a NaN into an infinity.
        "-fcx-limited-range",
        # Random numbers are the same with and without fused multiply-adds.
        "-ffp-contract=off",
        # Eigen includes itself by relative paths, which would otherwise lead out of the sandbox.
        "-fno-canonical-system-headers",
    ],
    deps = [
        "//kernels:generator",
        "//kernels/cpu/common",
        "@eigen",
    ],
)
