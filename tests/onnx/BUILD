load("//bazel:rules.bzl", "memfit_cli_test", "memfit_test")

memfit_test(
    name = "onnx_test",
    srcs = [
        "conformance_test.cc",
        "operator_table_test.cc",
    ],
    data = [
        "refused_cases.txt",
        "//:docs/operators.md",
        "@onnx//:node_tests",
    ],
    deps = ["//api:model"],
)

memfit_cli_test(
    name = "features_test",
    data = [
        "conftest.py",
        "//examples/decode",
    ],
)

memfit_cli_test(
    name = "simple_ops_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "control_flow_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "bounded_shapes_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "dimension_bounds_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "opsets_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "corners_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "recurrent_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "signal_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "quantized_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "vision_test",
    data = ["conftest.py"],
)

memfit_cli_test(
    name = "contrib_test",
    data = [
        "conftest.py",
        "contrib_cases.py",
        "contrib_formulas.py",
    ],
)
