"""Tests bfloat16 and the types of 8 bits or fewer against ml_dtypes, through the program."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper
from program import ENCODINGS, feed, floats, in_scratch_folder, refusal, report, run  # noqa: F401

f32, bf16 = np.float32, ml_dtypes.bfloat16
FLOAT8S = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
NAMES = ["bfloat16", *FLOAT8S, "float8_e8m0fnu", "float4_e2m1fn", *INTEGERS]


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(name):
    dtype = np.dtype(name)
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)


def save(nodes, inputs=None, constants=None, **options):
    header = '<ir_version: 13, opset_import: ["" : 25]>'
    model = onnx.parser.parse_model(f"{header} g () => (y) {{ {nodes} }}")
    for name, array in (inputs or {}).items():
        info = helper.make_tensor_value_info(name, number_of(array.dtype), array.shape)
        model.graph.input.append(info)
    for name, array in (constants or {}).items():
        listed = isinstance(array, onnx.TensorProto)
        model.graph.initializer.append(array if listed else numpy_helper.from_array(array, name))
    onnx.save(model, "model.onnx", **options)
    return "model.onnx"


def cast(x, name, attributes=""):
    return run(save(f"y = Cast<to = {number_of(name)} {attributes}>(x)", {"x": x}), x=x)[0]


def assert_same_values(actual, expected):
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(f32), np.asarray(expected).astype(f32)
    np.testing.assert_array_equal(actual, expected, strict=True)
    known = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[known]), np.signbit(expected[known]))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", ["raw", "stand-in", "TensorProto"])
def test_every_code_of_an_input_is_read(name, form):
    x = every_value(name)
    if form == "stand-in":
        x = x[np.isfinite(x.astype(f32))]
        np.save("x.npy", x.astype({"i": np.int8, "u": np.uint8}.get(name[0], f32)))
    elif form == "raw":
        np.save("x.npy", x)
    else:
        onnx.save_tensor(numpy_helper.from_array(x), "x.pb")
    given = "x.pb" if form == "TensorProto" else "x.npy"
    (y,) = run(save("y = Cast<to = 1>(x)", {"x": x}), "--input", given)
    assert_same_values(y, x)


@pytest.mark.parametrize("name", ["bfloat16", *FLOAT8S, "float4_e2m1fn"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_casts_round_to_the_nearest_with_ties_to_even(name, saturate):
    values = every_value(name).astype(f32)
    values = np.unique(values[np.isfinite(values)])
    ties = values[:-1] / 2 + values[1:] / 2
    last_tie = values[-1] + (values[-1] - values[-2]) / 2
    ties = np.append(ties, [last_tie, -last_tie])
    beside = [np.nextafter(ties, f32(end)) for end in (-np.inf, np.inf)]
    x = np.concatenate([values, ties, *beside, f32([-0.0, 3.4e38, np.inf, -np.inf, np.nan])])
    held = np.clip(x, values[0], values[-1]) if saturate and name in FLOAT8S else x
    assert_same_values(cast(x, name, f", saturate = {saturate}"), held.astype(name))


@pytest.mark.parametrize(
    "name, x, expected",
    [
        ("bfloat16", np.float64([1 + 2**-8 + 2**-40]), 1 + 2**-7),
        ("bfloat16", np.int64([2**62 + 2**54 + 1]), 2**62 + 2**55),
        ("float8_e4m3fn", np.float64([1 + 2**-4 + 2**-40]), 1.125),
    ],
)
def test_a_cast_rounds_only_once(name, x, expected):
    assert_same_values(cast(x, name), [expected])


@pytest.mark.parametrize(
    "mode, rounded", [("up", [1, 2, 2, 2]), ("down", [1, 1, 1, 1]), ("nearest", [1, 1, 2, 2])]
)
def test_casts_to_a_power_of_two_follow_the_round_mode(mode, rounded):
    powers = 2.0 ** np.array([[-127], [-1], [0], [126]])
    x = (powers * [1, 1.25, 1.5, 1.75]).astype(f32)
    y = cast(x, "float8_e8m0fnu", f', round_mode = "{mode}"')
    assert_same_values(y, powers * rounded)
    beyond = f32([0, 2**-130, 1.5 * 2**127, np.inf])
    y = cast(beyond, "float8_e8m0fnu", f', round_mode = "{mode}"')
    assert_same_values(y, [2.0**-127, 2.0**-127, 2.0**127, 2.0**127])
    y = cast(beyond, "float8_e8m0fnu", f', round_mode = "{mode}", saturate = 0')
    assert np.isnan(y).all()


def test_a_cast_to_int4_rounds_to_even_and_wraps():
    y = cast(f32([0.5, 1.5, -2.5, 2.7, 8, -9]), "int4")
    np.testing.assert_array_equal(y, np.int8([0, 2, -2, 3, -8, 7]), strict=True)


def test_cast_like_keeps_the_attributes():
    inputs = {"x": f32([1e6]), "like": every_value("float8_e5m2")}
    assert run(save("y = CastLike<saturate = 0>(x, like)", inputs), **inputs)[0] == np.inf


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float4_e2m1fn", *INTEGERS])
@pytest.mark.parametrize("count", [1, 7, 1001, 300_003])
def test_constants_are_read_in_every_form_and_converted(name, count):
    values = every_value(name)
    w = np.random.default_rng(count).choice(values[np.isfinite(values.astype(f32))], count)
    nodes, i = "y = Gather(w, i)", np.arange(count)[::-1].copy()
    listed = helper.make_tensor("w", number_of(name), [count], w)
    assert listed.int32_data
    external = dict(save_as_external_data=True, size_threshold=0, location="w.data")
    for constant, options in [(w, {}), (listed, {}), (w, external)]:
        path = save(nodes, {"i": i}, {"w": constant}, **options)
        assert_same_values(run(path, i=i)[0], w[i])
    for encoding in ENCODINGS:
        report("convert", path, "-o", f"converted.{encoding}")
        assert_same_values(run(f"converted.{encoding}", i=i)[0], w[i])


def constant_graph(dtype, elements):
    constant = f'constants {{ name: "y" dtype: {dtype} shape: 3 {elements} }}'
    Path("c.txtpb").write_text(f'format_version: 1 graph {{ {constant} outputs {{ name: "y" }} }}')
    return "c.txtpb"


@pytest.mark.parametrize(
    "dtype, elements, expected",
    [
        ("INT4", "integers: [-8, 7, -1]", [-8, 7, -1]),
        ("INT4", r'data: "\x78\x0f"', [-8, 7, -1]),
        ("UINT2", "seeded { low: 3 high: 4 }", [3, 3, 3]),
        ("FLOAT8_E4M3FN", "reals: [448, 0.3, -1]", [448, 0.3125, -1]),
    ],
)
def test_constants_of_the_graph_format(dtype, elements, expected):
    assert_same_values(run(constant_graph(dtype, elements))[0], expected)


@pytest.mark.parametrize(
    "dtype, elements, cause",
    [
        ("INT4", "integers: [0, 8, 0]", "8 does not fit in int4"),
        ("INT4", 'data: "abc"', "int4[3] takes 2 bytes, but 3 are given"),
        ("UINT2", "seeded { high: 5 }", "is not a range of uint2"),
        ("FLOAT8_E4M3FN", "reals: [0, 500, 0]", "500 does not fit in float8_e4m3fn"),
    ],
)
def test_bad_constants_are_refused(dtype, elements, cause):
    assert cause in refusal("run", constant_graph(dtype, elements))


def test_input_files_that_do_not_suit_the_declared_type_are_refused():
    path = save("y = Identity(x)", {"x": np.zeros(2, ml_dtypes.int4)})
    assert "does not fit in int4" in refusal("run", path, *feed(x=np.int8([0, 8])))
    assert "V2' is not supported" in refusal("run", path, *feed(x=np.zeros(2, bf16)))


@pytest.mark.parametrize("name", NAMES)
def test_sample_inputs_are_made(name):
    summary = report("run", save("y = Identity(x)", {"x": every_value(name)}))
    assert summary["outputs"][0]["dtype"] == name


def test_bfloat16_is_computed_in_float32_and_rounded_where_it_is_cast_or_returned():
    x, small = np.ones(3, bf16), np.full(3, 2**-10, bf16)
    for middle, expected in [("Identity", small), ("Cast<to = 1>", 0 * small)]:
        nodes = f"s = Add(x, small) m = {middle}(s) t = CastLike(m, x) y = Sub(t, x)"
        path = save(nodes, {"x": x}, {"small": small})
        assert_same_values(run(path, x=x)[0], expected)


def test_bfloat16_is_passed_unrounded_to_nodes_whose_shapes_depend_on_data():
    inputs = {"x": np.ones(4, bf16), "shape": np.int64([4])}
    nodes = "s = Add(x, small) t = Reshape(s, shape) y = Sub(t, x)"
    small = np.full(4, 2**-10, bf16)
    assert_same_values(run(save(nodes, inputs, {"small": small}), **inputs)[0], small)


def test_a_bfloat16_network_is_within_one_rounding_of_float32():
    x, w = floats(5, 64).astype(bf16), floats(64, 32).astype(bf16)
    nodes = "p = MatMul(x, w) c = Clip(p) y = Softmax(c)"
    (y,) = run(save(nodes, {"x": x}, {"w": w}), x=x)
    powers = np.exp(x.astype(np.float64) @ w.astype(np.float64))
    np.testing.assert_allclose(y, powers / powers.sum(-1, keepdims=True), rtol=2**-8)
    assert_same_values(y, y.astype(bf16))


@pytest.mark.parametrize("dtype", [np.float16, bf16])
def test_a_table_that_is_only_gathered_from_is_not_widened(dtype):
    table, i = floats(4096, 256).astype(dtype), np.arange(2048)
    path = save("r = Gather(table, i) y = Add(r, r)", {"i": i}, {"table": table})
    assert report("plan", path)["weight_bytes"] < 1.1 * table.nbytes
