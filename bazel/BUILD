load(":abseil.bzl", "ABSEIL_LABELS")
load(":precompiled_header.bzl", "precompiled_header")

package(default_visibility = ["//visibility:public"])

exports_files([
    "pytest.sh",
    "sanitizer_abi.h",
])

cc_library(
    name = "abseil",
    deps = ["@com_google_absl//" + label for label in ABSEIL_LABELS],
)

cc_library(
    name = "sanitizer_abi",
    hdrs = ["sanitizer_abi.h"],
)

# sanitizer_abi.h must come before any of Abseil's headers.
COMMON_HEADERS = [
    "bazel/sanitizer_abi.h",
    "algorithm",
    "cmath",
    "functional",
    "map",
    "memory",
    "mutex",
    "numeric",
    "optional",
    "ranges",
    "set",
    "span",
    "string",
    "variant",
    "vector",
    "absl/container/flat_hash_map.h",
    "absl/container/flat_hash_set.h",
    "absl/container/inlined_vector.h",
    "absl/log/check.h",
    "absl/status/statusor.h",
    "absl/strings/cord.h",
    "absl/strings/str_cat.h",
    "absl/strings/str_format.h",
    "absl/strings/str_join.h",
]

precompiled_header(
    name = "library_headers",
    headers = COMMON_HEADERS,
    deps = [
        ":abseil",
        ":sanitizer_abi",
    ],
)

precompiled_header(
    name = "test_headers",
    copts = ["-O0"],
    headers = COMMON_HEADERS + [
        "gmock/gmock.h",
        "gtest/gtest.h",
    ],
    deps = [
        ":abseil",
        ":sanitizer_abi",
        "@com_google_googletest//:gtest_main",
    ],
)

# No platform meets it. @platforms//:incompatible would need a download.
constraint_setting(name = "possibility")

constraint_value(
    name = "never",
    constraint_setting = ":possibility",
)
