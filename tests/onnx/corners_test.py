"""Tests ops with unusual attributes, and at the limits of their element types."""

import numpy as np
import onnx.reference
import pytest

RANDOM = np.random.default_rng(7)
FLOATS = [np.float16, np.float32, np.float64]


@pytest.mark.parametrize("alpha", [-2.0, -0.25, 0.125, 1.0, 3.0])
@pytest.mark.parametrize("dtype", FLOATS)
def test_celu(nodes, alpha, dtype):
    x = dtype([-np.inf, -2, -0.5, -1e-3, 0, 0.3, np.finfo(dtype).max, np.inf, np.nan])
    wide = x.astype(np.float64)
    expected = np.maximum(wide, 0) + alpha * np.expm1(np.minimum(wide, 0) / alpha)
    made = nodes(f"y = Celu <alpha = {alpha}> (x)", opset=28)
    made.check(x=x, expected=[dtype(expected)], tolerance=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("bounds", ["", ", zero", ", , zero"])
def test_clip_defaults_to_the_range_of_its_type(nodes, dtype, bounds):
    x, most = dtype([-np.inf, -1, 1, np.inf, np.nan]), np.finfo(dtype).max
    expected = x.clip(0 if bounds == ", zero" else -most, 0 if bounds == ", , zero" else most)
    made = nodes(f"y = Clip(x {bounds})", zero=dtype(0))
    made.check(x=x, expected=[expected], tolerance=0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_an_old_clip_defaults_to_the_range_of_float32(nodes, dtype):
    most = np.inf if dtype == np.float16 else np.finfo(np.float32).max
    made = nodes("y = Clip <max = 2.0> (x)", opset=10)
    made.check(x=dtype([-np.inf, 1, 3]), expected=[dtype([-most, 1, 2])], tolerance=0)


def test_a_clip_behind_a_product_has_its_default_bound(nodes):
    made = nodes("p = MatMul(x, w) y = Clip(p, zero)", w=np.float32([[2, -2]]), zero=np.float32(0))
    expected = np.float32([[np.finfo(np.float32).max, 0], [2, 0]])
    made.check(x=np.float32([[np.inf], [1]]), expected=[expected], tolerance=0)


@pytest.mark.parametrize(
    "dtype, numbers, length",
    [
        (np.float64, [0.1, 1.1, 1 / 3], 3),
        (np.float64, [1.1, 0.1, -1 / 3], 3),
        (np.float64, [1, 1.3, 0.1], 4),
        (np.float64, [1, 0, 0.5], 0),
        (np.float32, [0, 1, 0.1], 10),
        (np.int16, [-30000, 30000, 20000], 3),
        (np.int32, [10, 3, -3], 3),
        (np.int32, [3, 2, 5], 0),
        (np.int64, [-(2**63), 2**63 - 1, 2**63 - 1], 3),
    ],
)
def test_the_length_of_a_range(nodes, dtype, numbers, length):
    a, b, c = dtype(numbers)
    expected = np.array([a.item() + i * c.item() for i in range(length)], dtype)
    nodes("y = Range(a, b, c)", "", a=a, b=b, c=c).check(expected=[expected], tolerance=1e-15)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_a_range_that_does_not_advance_is_refused(nodes, dtype):
    made = nodes("y = Range(a, b, a)", "", a=dtype(0), b=dtype(1))
    assert "the range has no end" in made.error("run")


NEAREST = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
LINEAR, CUBIC = 'mode = "linear"', 'mode = "cubic"'


def resize(nodes, settings, scales, producer):
    text = f"y = Resize <{settings}> (x, , scales)"
    return nodes(text, producer=producer, scales=np.float32([1, 1, *scales]))


@pytest.mark.parametrize("settings", [NEAREST, LINEAR, f"{CUBIC}, antialias = 1"])
def test_only_pytorch_copies_an_image_that_keeps_its_size(nodes, settings):
    x = RANDOM.random((1, 2, 16, 16), np.float32)
    resize(nodes, settings, [1.05, 1.05], "pytorch").check(x=x, expected=[x], tolerance=0)
    resize(nodes, settings, [1.05, 1.05], "").check(x=x)


def test_pytorch_never_copies_with_its_bicubic_kernel(nodes):
    x = RANDOM.random((1, 2, 16, 16), np.float32)
    resize(nodes, CUBIC, [1.05, 1.05], "pytorch").check(x=x)


@pytest.mark.parametrize(
    "settings, width, copies",
    [
        (LINEAR, 4, True),
        (f"{CUBIC}, antialias = 1", 4, True),
        (CUBIC, 4, False),
        (NEAREST, 56, True),
        (NEAREST, 57, False),
    ],
)
def test_pytorch_may_copy_one_axis_beside_another_that_grows(nodes, settings, width, copies):
    x = RANDOM.random((1, 1, 16, width), np.float32)
    formula = resize(nodes, settings, [1 if copies else 1.05, 2], "").proto
    expected = onnx.reference.ReferenceEvaluator(formula).run(None, {"x": x})
    resize(nodes, settings, [1.05, 2], "pytorch").check(x=x, expected=expected)


@pytest.mark.parametrize("op, opset", [("Upsample", 9), ("Resize", 10)])
def test_old_pytorch_files_copy_an_image_that_keeps_its_size(nodes, op, opset):
    x, scales = RANDOM.random((1, 1, 16, 16), np.float32), np.float32([1, 1, 1.05, 1.05])
    made = nodes(f"y = {op}(x, scales)", opset=opset, producer="pytorch", scales=scales)
    made.check(x=x, expected=[x], tolerance=0)


def test_a_float16_resize_keeps_a_constant_image(nodes):
    x = np.full((1, 1, 5, 5), 65504, np.float16)
    expected = np.full((1, 1, 17, 17), 65504, np.float16)
    resize(nodes, CUBIC, [3.4, 3.4], "").check(x=x, expected=[expected], tolerance=0)


def test_float64_keeps_its_precision_in_a_soft_cap(nodes):
    q, k, v = RANDOM.standard_normal((3, 1, 1, 4, 4))
    powers = np.exp(3 * np.tanh(q @ k.swapaxes(2, 3) / 2 / 3))
    made = nodes("y = Attention <softcap = 3.0> (q, k, v)", "q k v", 23)
    made.check(q=q, k=k, v=v, expected=[powers / powers.sum(3, keepdims=True) @ v], tolerance=1e-13)


def test_float64_keeps_the_constants_of_what_looks_like_a_gelu(nodes):
    x, k = RANDOM.standard_normal(9), 0.797885
    text = """p = Pow(x, three) c = Mul(p, a) s = Add(x, c) u = Mul(s, k) t = Tanh(u)
              gate = Add(t, one) h = Mul(x, half) y = Mul(h, gate)"""
    made = nodes(text, three=3.0, a=0.044715, k=k, one=1.0, half=0.5)
    made.check(x=x, expected=[x / 2 * (1 + np.tanh(k * (x + 0.044715 * x**3)))], tolerance=1e-13)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("ReduceProd <keepdims = 0> (x)", np.prod),
        ("ReduceSum <keepdims = 0> (x)", np.sum),
        ("CumSum(x, zero)", np.cumsum),
        ("MatMul(x, x)", lambda x: x @ x),
    ],
)
def test_long_sums_and_products_of_integers_wrap(nodes, text, expected):
    x = RANDOM.integers(2**61, 2**62, 40) | 1
    made = nodes(f"full = {text} y = Cast <to = 6> (full)", zero=0)
    made.check(x=x, expected=[expected(x).astype(np.int32)], tolerance=0)


def test_a_float64_max_pool_keeps_a_nan_wherever_it_is(nodes):
    x = np.float64([[[np.nan, 1, 2, np.nan, 3, 4]]])
    made = nodes("y = MaxPool <kernel_shape = [2], strides = [2]> (x)")
    made.check(x=x, expected=[np.float64([[[np.nan, np.nan, 4]]])])


@pytest.mark.parametrize("reduction", ["max", "min"])
def test_a_float64_scatter_keeps_a_nan_on_either_side(nodes, reduction):
    made = nodes(f'y = ScatterElements <reduction = "{reduction}"> (x, i, u)', "x u", i=[0, 1])
    x = np.float64([np.nan, 1])
    made.check(x=x, u=x[::-1], expected=[np.float64([np.nan, np.nan])])


def test_a_float64_log_softmax_keeps_a_result_near_zero(nodes):
    made = nodes("l = LogSoftmax(x) y = Div(l, tiny)", tiny=np.exp(-40))
    made.check(x=np.float64([0, -40]), expected=[np.float64([-1, -40 * np.exp(40)])])
