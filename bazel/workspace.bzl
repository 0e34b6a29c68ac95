"""What a WORKSPACE needs in order to build memfit: its own, or one that depends on it."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":abseil.bzl", "ABSEIL_LABELS")
load(":cuda_repository.bzl", "cuda_repository")
load(":prefix.bzl", "nanobind_repository", "prefix_library", "prefix_toolchain")

# buildifier: disable=unnamed-macro
def memfit_workspace():
    """Registers the pinned compiler, and declares each library that the workspace has not."""
    prefix_toolchain(name = "toolchain")
    native.register_toolchains("@toolchain//:cc")

    maybe(
        prefix_library,
        name = "com_google_absl",
        aliases = ABSEIL_LABELS,
        headers = ["absl"],
        libs = ["absl_*"],
        target = "absl",
    )

    maybe(
        prefix_library,
        name = "com_google_protobuf",
        defines = ["PROTOBUF_USE_DLLS"],
        files = ["bin/protoc"],
        headers = [
            "google/protobuf",
            "utf8_range.h",
            "utf8_validity.h",
        ],
        libs = [
            "protobuf",
            "utf8_validity",
        ],
        target = "protobuf",
        deps = ["@com_google_absl//:absl"],
    )

    maybe(
        prefix_library,
        name = "com_google_googletest",
        headers = [
            "gmock",
            "gtest",
        ],
        libs = [
            "gmock_main",
            "gmock",
            "gtest",
        ],
        target = "gtest_main",
    )

    maybe(
        prefix_library,
        name = "onednn",
        headers = ["oneapi/dnnl"],
        libs = ["dnnl"],
        target = "onednn",
    )

    maybe(
        prefix_library,
        name = "highway",
        defines = ["HWY_SHARED_DEFINE"],
        headers = ["hwy"],
        libs = ["hwy"],
        target = "hwy",
    )

    maybe(
        prefix_library,
        name = "eigen",
        headers = ["eigen3"],
        target = "eigen",
    )

    maybe(
        prefix_library,
        name = "dlpack",
        headers = ["dlpack"],
        target = "dlpack",
    )

    maybe(
        prefix_library,
        name = "cli11",
        headers = ["CLI"],
        target = "cli11",
    )

    maybe(
        prefix_library,
        name = "nlohmann_json",
        headers = ["nlohmann"],
        target = "json",
    )

    maybe(
        prefix_library,
        name = "onnx",
        files = ["lib/python3.12/site-packages/onnx/onnx.proto"],
        folders = {"node_tests": "lib/python3.12/site-packages/onnx/backend/test/data/node"},
        target = "onnx",
    )

    maybe(
        prefix_library,
        name = "python",
        files = ["bin/python3.12"],
        target = "python",
    )

    maybe(cuda_repository, name = "local_cuda")
    maybe(nanobind_repository, name = "nanobind")
