"""Tests quantised and narrow models through the memfit program, against formulas in NumPy.

The formulas work in int64 and float64, and share nothing with the program.
"""

import itertools
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(8)
U8, S8, U4, S4 = np.uint8, np.int8, ml_dtypes.uint4, ml_dtypes.int4
PAIRS = [(U8, S8), (S8, S8), (U8, U8), (S8, U8)]  # The types of an activation and its weights.
FLOAT8S = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]
each = pytest.mark.parametrize


@pytest.fixture
def build(model, tmp_path):
    """Makes a model of nodes in ONNX's text syntax, in which `ms.` stands for `com.microsoft.`.

    The arrays named in `fed` are its inputs, and the others its constants. A Quantized array x also
    gives xs, its scale, and xz, its zero point. The node that makes y is named y_node.
    """

    class Built(model):
        def __init__(self, text, fed="x", outputs="y", **operands):
            text = text.replace("ms.", "com.microsoft.")
            super().__init__(f"g () => () {{ {text} }}")
            self.proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
            graph, arrays = self.proto.graph, {}
            for name, operand in operands.items():
                if isinstance(operand, Quantized):
                    arrays |= {f"{name}s": operand.scale, f"{name}z": operand.zero_point}
                    operand = operand.data
                arrays[name] = np.asarray(operand)
            self.inputs = {name: arrays.pop(name) for name in fed.split()}
            for name, array in self.inputs.items():
                element = helper.np_dtype_to_tensor_dtype(array.dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
            graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
            read = {name for node in graph.node for name in node.input}
            for name in sorted(read & arrays.keys()):
                graph.initializer.append(numpy_helper.from_array(arrays[name], name))
            for node in graph.node:
                node.name = f"{node.output[0]}_node"
            onnx.save(self.proto, self.path)

        def run(self, *flags):
            """Returns the outputs, and leaves the report in `figures`."""
            self.figures = self.report("run", f"--output-dir={tmp_path}/out", *flags, **self.inputs)
            return [np.load(output["file"]) for output in self.figures["outputs"]]

    return Built


# Operands and formulas.


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(RANDOM.integers(limits.min, limits.max + 1, shape)).astype(dtype)


@dataclass
class Quantized:
    data: np.ndarray
    scale: np.ndarray
    zero_point: np.ndarray
    axis: int = 0
    block: int = 0

    def spread(self, parameter):
        """The scale or the zero point of each element."""
        parameter = parameter.astype(np.float64)
        if self.block:
            return parameter.take(np.arange(self.data.shape[self.axis]) // self.block, self.axis)
        return parameter.reshape([-1] + [1] * (self.data.ndim - 1 - self.axis % self.data.ndim))

    @property
    def steps(self):
        return (self.data.astype(np.float64) - self.spread(self.zero_point)).astype(np.int64)

    @property
    def real(self):
        return self.steps * self.spread(self.scale)


def quantized(shape, dtype, axis=None, block=0, symmetric=False):
    """Random elements, with parameters for the tensor, along `axis`, or for each block along it."""
    parameters = [] if axis is None else [shape[axis]]
    if block:
        parameters = list(shape)
        parameters[axis] = -(-shape[axis] // block)
    limits = ml_dtypes.iinfo(dtype)
    span = limits.max - limits.min + 1
    scale = np.asarray(RANDOM.uniform(2, 6, parameters) / span, np.float32)
    offsets = RANDOM.integers(-span // 8, span // 8 + 1, parameters) * (not symmetric)
    zero_point = np.asarray(limits.min + span // 2 + offsets).astype(dtype)
    return Quantized(integers(shape, dtype), scale, zero_point, axis or 0, block)


@dataclass
class Rounding:
    """The parameters of a quantised result. They clamp a few of the elements of `real`."""

    real: np.ndarray
    dtype: type

    def __post_init__(self):
        self.limits = np.iinfo(self.dtype)
        self.ys = np.array(np.abs(self.real).max() / 149, np.float32)
        self.yz = np.array(self.limits.min + 117, self.dtype)
        self.parameters = {"ys": self.ys, "yz": self.yz}

    def check(self, got):
        """Each element must be the nearest step, or the other neighbour of a tie."""
        assert (got.dtype, got.shape) == (self.dtype, self.real.shape)
        exact = np.clip(self.real / self.ys + self.yz, self.limits.min, self.limits.max)
        assert np.abs(got - exact).max() <= 0.501


def assert_equal(got, expected, dtype):
    np.testing.assert_array_equal(got, np.asarray(expected).astype(dtype), strict=True)


def assert_close(got, expected, share=1e-5, dtype=np.float32):
    assert (got.dtype, got.shape) == (dtype, expected.shape)
    assert np.abs(got - expected).max() <= share * np.abs(expected).max()


def taps(x, kernel, strides=None, dilations=None, pads=None, fill=0):
    """For each position in the kernel, that position and the elements it meets."""
    axes = len(kernel)
    strides, dilations = strides or [1] * axes, dilations or [1] * axes
    pads = pads or [0] * 2 * axes
    x = np.pad(
        x, [(0, 0), (0, 0), *zip(pads[:axes], pads[axes:], strict=True)], constant_values=fill
    )
    for tap in np.ndindex(*kernel):
        along = zip(tap, kernel, x.shape[2:], strides, dilations, strict=True)
        yield tap, x[:, :, *(slice(t * d, n - (k - 1 - t) * d, s) for t, k, n, s, d in along)]


def convolve(x, w, group=1, **window):
    y = 0
    for tap, met in taps(x, w.shape[2:], **window):
        pixels = met.reshape(len(x), group, w.shape[1], -1)
        y = y + w[:, :, *tap].reshape(group, -1, w.shape[1]) @ pixels
    return y.reshape(len(x), len(w), *met.shape[2:])


def average_pool(x, kernel, **window):
    return np.nanmean([met for _, met in taps(x, kernel, fill=np.nan, **window)], axis=0)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def spell(attributes):
    listed = ", ".join(f"{key} = {value}" for key, value in attributes.items())
    return f"<{listed}>" if listed else ""


def dequantize(name, axis=0, block=0):
    """The node that makes NAMEf."""
    attributes = spell({"axis": axis, "block_size": block})
    return f"{name}f = DequantizeLinear {attributes} ({name}, {name}s, {name}z)\n"


def bias_for(x, w, channels):
    scale = np.asarray(x.scale * w.scale)
    return Quantized(
        RANDOM.integers(-9000, 9000, channels, np.int32), scale, np.zeros_like(scale, np.int32)
    )


QUANTIZE = "\ny = QuantizeLinear(yf, ys, yz)"


# Static quantisation.


@each("dtype", [U8, S8, U4, S4, np.uint16, np.int16])
@each(("axis", "block"), [(None, 0), (1, 0), (-1, 0), (1, 4), (2, 16)])
def test_quantizing_rounds_ties_to_even_and_clamps(build, dtype, axis, block):
    q = quantized((3, 7, 37), dtype, axis, block)
    q.scale = np.asarray(2 ** np.round(np.log2(q.scale)))  # So that ties are exact.
    limits, scale, zero_point = ml_dtypes.iinfo(dtype), q.spread(q.scale), q.spread(q.zero_point)
    steps = 1.25 * q.steps
    attributes = spell({"axis": q.axis, "block_size": block})
    text = (
        f"r = QuantizeLinear {attributes} (x, qs, qz) y = DequantizeLinear {attributes} (r, qs, qz)"
    )
    (y,) = build(text, x=(steps * scale).astype(np.float32), q=q).run()
    rounded = np.clip(np.rint(steps) + zero_point, limits.min, limits.max)
    assert_equal(y, (rounded - zero_point) * scale, np.float32)


def test_an_omitted_zero_point_is_an_unsigned_zero(build):
    x = np.array([-np.inf, -3, 0.25, 0.75, 100, 127.75, 1e30, np.inf], np.float32)
    text = "y = QuantizeLinear(x, s) z = DequantizeLinear(y, s)"
    y, z = build(text, outputs="y z", x=x, s=np.float32(0.5)).run()
    assert_equal(y, [0, 0, 0, 2, 200, 255, 255, 255], U8)
    assert_equal(z, y / 2, np.float32)


CONVOLUTIONS = {
    "pointwise": ((1, 19, 7, 5), (35, 19, 1, 1), {}),
    "padded": ((2, 16, 9, 11), (32, 16, 3, 3), {"pads": [1, 1, 1, 1]}),
    "stem": ((1, 3, 23, 21), (17, 3, 7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
    "dilated": ((1, 5, 13, 12), (7, 5, 3, 2), {"pads": [2, 0, 1, 3], "dilations": [2, 3]}),
    "grouped": ((2, 12, 8, 9), (15, 4, 3, 3), {"pads": [0, 1, 1, 0], "group": 3}),
    "depthwise": ((1, 37, 10, 9), (37, 1, 3, 3), {"pads": [1, 1, 1, 1], "group": 37}),
    "multiplier": ((1, 6, 11, 11), (12, 1, 5, 5), {"pads": [2] * 4, "strides": [2, 1], "group": 6}),
    "1-D": ((2, 9, 41), (11, 9, 5), {"pads": [2, 1], "strides": [3]}),
    "3-D": ((1, 4, 5, 6, 7), (6, 2, 2, 3, 3), {"pads": [1, 0, 1, 0, 1, 1], "group": 2}),
}
# Each convolution meets two of the pairs of types. The first has a scale for each channel.
CONVOLUTION_CASES = [
    (name, PAIRS[(i + second) % 4], None if second else 0)
    for (i, name), second in itertools.product(enumerate(CONVOLUTIONS), (0, 1))
]


@each("form", ["QDQ", "QOperator", "QOperator with fed weights"])
@each(("name", "types", "axis"), CONVOLUTION_CASES)
def test_convolutions(build, form, name, types, axis):
    x_shape, w_shape, window = CONVOLUTIONS[name]
    x, w = quantized(x_shape, types[0]), quantized(w_shape, types[1], axis)
    b = bias_for(x, w, w_shape[0])
    real = convolve(x.real, w.real, **window) + b.real.reshape(-1, *[1] * (len(x_shape) - 2))
    y = Rounding(real, types[0])
    text = f"y = QLinearConv {spell(window)} (x, xs, xz, w, ws, wz, ys, yz, b)"
    if form == "QDQ":
        text = (
            "".join(map(dequantize, "xwb")) + f"yf = Conv {spell(window)} (xf, wf, bf)" + QUANTIZE
        )
    fed = "x xs xz w ws wz b" if "fed" in form else "x"
    y.check(*build(text, fed, x=x, w=w, b=b, **y.parameters).run())


def test_a_bias_at_the_end_of_int32_does_not_wrap(build):
    """Quantisers write such a bias for a channel whose weights are nearly zero."""
    x, w = quantized((1, 16, 5, 5), U8), quantized((4, 16, 3, 3), S8, 0)
    w.scale[:2] = 5e-8
    b = bias_for(x, w, 4)
    b.data[:2] = -(2**31), 2**31 - 1
    y = Rounding(convolve(x.real, w.real) + b.real.reshape(-1, 1, 1), U8)
    text = "y = QLinearConv(x, xs, xz, w, ws, wz, ys, yz, b)"
    y.check(*build(text, x=x, w=w, b=b, **y.parameters).run())


PRODUCTS = [
    ((1, 67), (67, 130)),
    ((2, 19, 33), (33, 17)),
    ((131, 5), (5, 1)),
    ((2, 3, 9, 21), (3, 21, 10)),
    ((21,), (21, 6)),
]


@each("form", ["QDQ", "QOperator"])
@each("fed", ["x", "x w"])
@each("index", range(len(PRODUCTS)))
def test_matrix_products(build, form, fed, index):
    (x_shape, w_shape), types = PRODUCTS[index], PAIRS[(index + len(fed)) % 4]
    axis = 1 if len(w_shape) == 2 and fed == "x" else None
    x, w = quantized(x_shape, types[0]), quantized(w_shape, types[1], axis)
    y = Rounding(x.real @ w.real, types[0])
    text = "y = QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz)"
    if form == "QDQ":
        text = dequantize("x") + dequantize("w", w.axis) + "yf = MatMul(xf, wf)" + QUANTIZE
    y.check(*build(text, fed, x=x, w=w, **y.parameters).run())


@each(("x_axis", "w_axis", "block"), [(None, 0, 0), (None, 0, 16), (1, 1, 0), (0, 1, 0)])
def test_a_product_whose_scales_do_not_factor_out_keeps_its_meaning(build, x_axis, w_axis, block):
    x, w = quantized((40, 40), U8, x_axis), quantized((40, 40), S8, w_axis, block)
    y = Rounding(x.real @ w.real, U8)
    text = dequantize("x", x.axis) + dequantize("w", w_axis, block) + "yf = MatMul(xf, wf)"
    y.check(*build(text + QUANTIZE, x=x, w=w, **y.parameters).run())


@each("form", ["QDQ", "QGemm", "QGemm to float"])
@each(("trans_a", "trans_b", "alpha"), [(0, 0, 1.0), (0, 1, 1.0), (1, 0, 0.75), (1, 1, -2.0)])
def test_gemm(build, form, trans_a, trans_b, alpha):
    x = quantized((29, 7) if trans_a else (7, 29), U8)
    w = quantized((18, 29) if trans_b else (29, 18), S8, 1 - trans_b, symmetric=True)
    b = bias_for(x, w, 18)
    product = (x.real.T if trans_a else x.real) @ (w.real.T if trans_b else w.real)
    y = Rounding(alpha * (product + b.real), U8)
    attributes = {"transA": trans_a, "transB": trans_b, "alpha": alpha}
    text = f"y = ms.QGemm {spell(attributes)} (x, xs, xz, w, ws, wz, b, ys, yz)"
    if form == "QDQ":
        text = dequantize("x") + dequantize("w", w.axis) + dequantize("b")
        text += f"yf = Gemm {spell(attributes | {'beta': alpha})} (xf, wf, bf)" + QUANTIZE
    if form == "QGemm to float":
        assert_close(*build(text.replace(", ys, yz", ""), x=x, w=w, b=b).run(), y.real)
    else:
        y.check(*build(text, x=x, w=w, b=b, **y.parameters).run())


POOL = "kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 1, 1]"
POOL_WINDOW = {"kernel": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
UNARY = {
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "LeakyRelu <alpha = 0.3>": lambda x: np.maximum(x, 0.3 * x),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdims=True),
    f"AveragePool <{POOL}>": lambda x: average_pool(x, **POOL_WINDOW),
    f"AveragePool <{POOL}, count_include_pad = 1>": lambda x: np.mean(
        [met for _, met in taps(x, **POOL_WINDOW)], axis=0
    ),
}
ONLY_QDQ = {
    "Relu": lambda x: np.maximum(x, 0),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Softmax": softmax,
    "Transpose <perm = [0, 2, 3, 1]>": lambda x: x.transpose(0, 2, 3, 1),
    f"MaxPool <{POOL}>": lambda x: np.max(
        [met for _, met in taps(x, fill=-np.inf, **POOL_WINDOW)], axis=0
    ),
}
ONLY_QOPERATOR = {
    "Softmax <axis = -1, opset = 13>": softmax,
    "Softmax <axis = 2, opset = 11>": lambda x: softmax(x.reshape(2, 19, -1)).reshape(x.shape),
    "ReduceMean <axes = [1, 3], keepdims = 0>": lambda x: x.mean((1, 3)),
    "GlobalAveragePool <channels_last = 1>": lambda x: x.mean((1, 2), keepdims=True),
    f"AveragePool <{POOL}, channels_last = 1>": lambda x: np.moveaxis(
        average_pool(np.moveaxis(x, 3, 1), **POOL_WINDOW), 1, 3
    ),
}


@each("dtype", [U8, S8])
@each("op", UNARY | ONLY_QDQ)
def test_an_op_between_dequantize_and_quantize(build, op, dtype):
    x = quantized((2, 19, 9, 7), dtype)
    y = Rounding((UNARY | ONLY_QDQ)[op](x.real), dtype)
    y.check(*build(dequantize("x") + f"yf = {op} (xf)" + QUANTIZE, x=x, **y.parameters).run())


@each("dtype", [U8, S8])
@each("op", UNARY | ONLY_QOPERATOR)
def test_qlinear_pools_and_activations(build, op, dtype):
    x = quantized((2, 19, 9, 7), dtype)
    y = Rounding((UNARY | ONLY_QOPERATOR)[op](x.real), dtype)
    y.check(*build(f"y = ms.QLinear{op} (x, xs, xz, ys, yz)", x=x, **y.parameters).run())


@each("form", ["QDQ", "QOperator"])
@each("dtype", [U8, S8])
@each("op", ["Add", "Mul", "Concat", "Where"])
def test_ops_of_two_quantised_operands(build, form, op, dtype):
    x = quantized((2, 5, 37), dtype)
    w = quantized((5, 1) if op == "Mul" else (2, 5, 37), dtype)
    mask = floats(2, 5, 37) > 0
    both = "x, xs, xz, w, ws, wz"
    real, in_float, qoperator = {
        "Add": (lambda a, b: a + b, "(xf, wf)", f"({both}, ys, yz)"),
        "Mul": (lambda a, b: a * b, "(xf, wf)", f"({both}, ys, yz)"),
        "Concat": (
            lambda a, b: np.concatenate([a, b], 1),
            "<axis = 1> (xf, wf)",
            f"<axis = 1> (ys, yz, {both})",
        ),
        "Where": (lambda a, b: np.where(mask, a, b), "(mask, xf, wf)", f"(mask, {both}, ys, yz)"),
    }[op]
    y = Rounding(real(x.real, w.real), dtype)
    text = f"y = ms.QLinear{op} {qoperator}"
    if form == "QDQ":
        text = dequantize("x") + dequantize("w") + f"yf = {op} {in_float}" + QUANTIZE
    y.check(*build(text, "x w", x=x, w=w, mask=mask, **y.parameters).run())


# Integer sums and dynamic quantisation.


def extreme(shape, dtype, axis, sign):
    """The first row is all at one end of the range. The zero point is at the other end."""
    limits = np.iinfo(dtype)
    far, near = (limits.max, limits.min)[::sign]
    data = RANDOM.choice([far, far, far, near], shape).astype(dtype)
    np.moveaxis(data, axis, 0)[0] = far
    return Quantized(data, np.ones((), np.float32), np.array(near, dtype))


@each("types", PAIRS)
@each("signs", [(1, 1), (1, -1), (-1, -1)])
@each("zero_points", ["", ", xz, wz"])
def test_sums_of_extreme_operands_are_exact(build, types, signs, zero_points):
    def steps(operand):
        return operand.steps if zero_points else operand.data.astype(np.int64)

    x, w = extreme((13, 4099), types[0], 0, signs[0]), extreme((4099, 35), types[1], 1, signs[1])
    (y,) = build(f"y = MatMulInteger(x, w{zero_points})", x=x, w=w).run()
    assert_equal(y, steps(x) @ steps(w), np.int32)
    x = extreme((2, 67, 6, 7), types[0], 0, signs[0])
    w = extreme((19, 67, 3, 3), types[1], 0, signs[1])
    (y,) = build(f"y = ConvInteger <pads = [1, 1, 1, 1]> (x, w{zero_points})", x=x, w=w).run()
    assert_equal(y, convolve(steps(x), steps(w), pads=[1] * 4), np.int32)


@each(("name", "types", "axis"), CONVOLUTION_CASES)
def test_conv_integer(build, name, types, axis):
    x_shape, w_shape, window = CONVOLUTIONS[name]
    x, w = quantized(x_shape, types[0]), quantized(w_shape, types[1], axis)
    (y,) = build(f"y = ConvInteger {spell(window)} (x, w, xz, wz)", "x xz", x=x, w=w).run()
    assert_equal(y, convolve(x.steps, w.steps, **window), np.int32)


@each("fed", ["x xz", "x w wz"])
@each("index", range(len(PRODUCTS)))
def test_matmul_integer(build, fed, index):
    (x_shape, w_shape), types = PRODUCTS[index], PAIRS[index % 4]
    x = quantized(x_shape, types[0])
    w = quantized(w_shape, types[1], 1 if len(w_shape) == 2 else None)
    (y,) = build("y = MatMulInteger(x, w, xz, wz)", fed, x=x, w=w).run()
    assert_equal(y, x.steps @ w.steps, np.int32)


def dynamic_case(shape, zero_point=77):
    """Floats that are far from any tie, and what DynamicQuantizeLinear makes of them."""
    q = Quantized(integers(shape, U8), np.array(1 / 32, np.float32), np.array(zero_point, U8))
    q.data.flat[:2] = 0, 255
    noise = RANDOM.uniform(-0.4, 0.4, shape) * (q.data % 255 != 0)
    return (q.real + noise * q.scale).astype(np.float32), q


@each("zero_point", [0, 77, 255])
def test_dynamic_quantize_linear(build, zero_point):
    x, q = dynamic_case((3, 1001), zero_point)
    y, scale, zero = build("y, s, z = DynamicQuantizeLinear(x)", outputs="y s z", x=x).run()
    assert_equal(y, q.data, U8)
    assert_equal(scale, q.scale, np.float32)
    assert_equal(zero, zero_point, U8)


DYNAMIC = "q, qs, qz = DynamicQuantizeLinear(x)\n"
RESCALE = "\nf = Cast <to = 1> (i) s = Mul(qs, ws) m = Mul(f, s) y = Add(m, b)"
DYNAMIC_PRODUCTS = [
    DYNAMIC + "i = MatMulInteger(q, w, qz, wz)" + RESCALE,
    DYNAMIC + "y = ms.MatMulIntegerToFloat(q, w, qs, ws, qz, wz, b)",
    "y = ms.DynamicQuantizeMatMul(x, w, ws, wz, b)",
]


@each("text", DYNAMIC_PRODUCTS)
@each(("dtype", "axis"), [(S8, None), (S8, 1), (U8, 1)])
def test_dynamic_products(build, text, dtype, axis):
    (x, q), w, b = dynamic_case((2, 23, 70)), quantized((70, 45), dtype, axis), floats(45)
    assert_close(*build(text, x=x, w=w, b=b).run(), q.real @ w.real + b)


@each("text", DYNAMIC_PRODUCTS)
def test_a_dynamic_product_of_zeros_is_its_bias(build, text):
    b = floats(9)
    (y,) = build(text, x=np.zeros((3, 20), np.float32), w=quantized((20, 9), S8), b=b).run()
    assert_equal(y, np.tile(b, (3, 1)), np.float32)


def test_a_dynamic_convolution(build):
    (x, q), w, b = dynamic_case((1, 6, 9, 9)), quantized((10, 6, 3, 3), U8), floats(10, 1, 1)
    text = DYNAMIC + "i = ConvInteger <pads = [1, 1, 1, 1]> (q, w, qz, wz)" + RESCALE
    assert_close(*build(text, x=x, w=w, b=b).run(), convolve(q.real, w.real, pads=[1] * 4) + b)


# Weights in blocks, and narrow floats.


def pack(numbers, bits, multiple=1):
    """Rows of bytes with the low bits first, after padding to a multiple of so many elements."""
    count = 8 // bits
    padded = np.pad(numbers.astype(U8), [(0, 0), (0, -numbers.shape[1] % max(multiple, count))])
    shifted = padded.reshape(len(padded), -1, count) << np.arange(0, 8, bits)
    return shifted.sum(-1).astype(U8)


def n_bits(columns, depth, bits=4, block=32, zero_points="packed", level=0):
    """Returns a MatMulNBits node, its constants, and the weights that they stand for."""
    w = quantized((columns, depth), U4 if bits == 4 else U8, 1, block, zero_points == "none")
    constants = {"w": pack(w.data, bits, block).reshape(columns, -1, block * bits // 8)}
    constants |= {"ws": w.scale, "wz": pack(w.zero_point, bits), "b": floats(columns)}
    real = w.real
    if zero_points == "float":
        constants["wz"] = w.zero_point.astype(np.float32) + 0.25
        real = real - 0.25 * w.spread(w.scale)
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    rest = "" if zero_points == "none" else ', wz, "", b'
    text = f"y = ms.MatMulNBits {spell(attributes | {'accuracy_level': level})} (x, w, ws{rest})"
    return text, constants, lambda x: x @ real.T + (constants["b"] if rest else 0)


@each(
    ("bits", "zero_points"), [(4, "none"), (4, "packed"), (4, "float"), (8, "none"), (8, "packed")]
)
@each(
    ("rows", "depth", "columns", "block"),
    [((1,), 96, 33, 32), ((2, 35), 77, 19, 16), ((5,), 300, 70, 128), ((3,), 20, 1, 64)],
)
def test_matmul_n_bits(build, bits, zero_points, rows, depth, columns, block):
    text, constants, formula = n_bits(columns, depth, bits, block, zero_points)
    x = floats(*rows, depth)
    assert_close(*build(text, x=x, **constants).run(), formula(x))


@each("level", [0, 1, 2, 3, 4])
@each("rows", [1, 50])
def test_activations_are_rounded_only_at_accuracy_level_4(build, level, rows):
    text, constants, formula = n_bits(48, 256, level=level)
    x = floats(rows, 256)
    assert_close(*build(text, x=x, **constants).run(), formula(x), 0.02 if level == 4 else 1e-5)


def test_matmul_n_bits_in_float16(build):
    w = quantized((24, 64), U4, 1, 32, symmetric=True)
    w.scale, x = w.scale.astype(np.float16), floats(5, 64).astype(np.float16)
    text = "y = ms.MatMulNBits <K = 64, N = 24, bits = 4, block_size = 32> (x, w, ws)"
    (y,) = build(text, x=x, w=pack(w.data, 4).reshape(24, 2, 16), ws=w.scale).run()
    assert_close(y, x @ w.real.T, 2**-10, np.float16)


@each("symmetric", [False, True])
@each(("dtype", "packed_bits"), [(S4, 0), (U4, 0), (U4, 4), (U8, 8)])
def test_gather_block_quantized(build, dtype, packed_bits, symmetric):
    w = quantized((50, 96), dtype, 1, 32, symmetric)
    if symmetric and not packed_bits:  # The default is the middle of the range only for bytes.
        w.zero_point = np.zeros_like(w.zero_point)
    x = np.array([[0, 49, 7], [-1, 7, -50]])
    constants = {"w": w.data, "ws": w.scale, "wz": w.zero_point}
    if packed_bits:
        constants |= {"w": pack(w.data, packed_bits), "wz": pack(w.zero_point, packed_bits)}
    attributes = {"gather_axis": 0, "quantize_axis": 1, "block_size": 32, "bits": packed_bits or 4}
    text = (
        f"y = ms.GatherBlockQuantized {spell(attributes)} (w, x, ws{'' if symmetric else ', wz'})"
    )
    assert_close(*build(text, x=x, **constants).run(), w.real[x])


def enlarge(x, w):
    """A transposed convolution whose stride is its kernel."""
    y = np.einsum("nchw,cmij->nmhiwj", x, w, optimize=True)
    return y.reshape(*y.shape[:2], y.shape[2] * y.shape[3], -1)


# The node, the shapes of x and w, the axis of w's scales, their block size, and the formula.
READERS = {
    "MatMul": ("MatMul(x, wf)", (3, 1024), (1024, 1000), 0, 64, np.matmul),
    "MatMul by column": ("MatMul(x, wf)", (3, 1024), (1024, 1000), 1, 0, np.matmul),
    "Gemm": ("Gemm <transB = 1> (x, wf)", (3, 1024), (1000, 1024), 0, 0, lambda x, w: x @ w.T),
    "Conv": ("Conv(x, wf)", (1, 320, 5, 5), (384, 320, 3, 3), 0, 0, convolve),
    "ConvTranspose": (
        "ConvTranspose <strides = [2, 2]> (x, wf)",
        *((1, 512, 3, 3), (512, 512, 2, 2), 1, 0, enlarge),
    ),
    "Gather": ("Gather(wf, x)", None, (4000, 256), 1, 64, lambda x, w: w[x]),
}
# No kernel reads these weights as they are stored.
FALLBACKS = {
    "batched MatMul": ("MatMul(x, wf)", (16, 2, 256), (16, 256, 256), 1, 64, np.matmul),
    "MatMul from the left": ("MatMul(wf, x)", (1024, 2), (1000, 1024), 0, 0, lambda x, w: w @ x),
    "Conv in blocks": ("Conv(x, wf)", (1, 320, 5, 5), (384, 320, 3, 3), 1, 64, convolve),
    "3-D Conv": ("Conv(x, wf)", (1, 256, 3, 3, 3), (512, 256, 2, 2, 2), 0, 0, convolve),
}


def assert_weights_stay_narrow(built, elements):
    assert built.figures["weight_bytes"] <= 1.1 * built.path.stat().st_size
    assert built.figures["working_bytes"] < elements  # A quarter of the weights in float32.


@each(
    ("reader", "dtype"),
    [
        *itertools.product(READERS, [S8, S4, np.float16, ml_dtypes.bfloat16, FLOAT8S[0]]),
        *itertools.product(["MatMul"], [U8, U4, *FLOAT8S[1:]]),
        *itertools.product(FALLBACKS, [S4, np.float16]),
    ],
)
def test_narrow_weights_stay_narrow(build, reader, dtype):
    node, x_shape, w_shape, axis, block, formula = (READERS | FALLBACKS)[reader]
    x = floats(*x_shape) if x_shape else np.array([5, 3999, -2])
    if dtype in (S8, U8, S4, U4):
        w = quantized(w_shape, dtype, axis, block)
        text, real = dequantize("w", axis, block), w.real
    else:
        w = floats(*w_shape).astype(dtype)
        text, real = "wf = Cast <to = 1> (w)", w.astype(np.float64)
        if dtype in FLOAT8S:
            text, real = "wf = DequantizeLinear(w, s)", 0.375 * real
    built = build(f"{text} y = {node}", x=x, w=w, s=np.float32(0.375))
    assert_close(*built.run("--threads=1"), formula(x, real))
    assert_weights_stay_narrow(built, real.size)


@each("axis", [None, 1])
def test_a_dequantisation_that_is_written_out_stays_narrow(build, axis):
    x, w = floats(3, 1024), quantized((1024, 1000), U8, axis)
    text = "a = Cast <to = 1> (w) b = Cast <to = 1> (wz) c = Sub(a, b) wf = Mul(c, ws)"
    built = build(f"{text} y = MatMul(x, wf)", x=x, w=w)
    assert_close(*built.run("--threads=1"), x @ w.real)
    assert_weights_stay_narrow(built, w.data.size)


def test_a_tied_float16_embedding_has_a_tuned_kernel(build):
    x, w = np.array([5, 3999]), floats(4000, 256).astype(np.float16)
    built = build("e = Gather(w, x) t = Transpose(w) y = MatMul(e, t)", x=x, w=w)
    assert_close(*built.run(), w[x].astype(np.float64) @ w.T, 2**-10, np.float16)
    assert "reference_steps" not in built.figures


@each("reader", ["MatMul", "Gemm", "Conv", "ConvTranspose"])
def test_the_weights_of_a_float16_model_stay_narrow(build, reader):
    node, x_shape, w_shape, _, _, formula = READERS[reader]
    x, w = floats(*x_shape).astype(np.float16), floats(*w_shape).astype(np.float16)
    built = build(f"y = {node}", x=x, wf=w)
    expected = formula(x.astype(np.float64), w.astype(np.float64))
    assert_close(*built.run("--threads=1"), expected, 2**-10, np.float16)
    assert_weights_stay_narrow(built, w.size)


@each("level", [0, 4])
def test_the_weights_of_matmul_n_bits_stay_narrow(build, level):
    text, constants, _ = n_bits(1024, 1024, level=level)
    built = build(text, x=floats(3, 1024), **constants)
    built.run("--threads=1")
    assert_weights_stay_narrow(built, 1024 * 1024)


@each("reader", ["MatMul by column", "Gemm", "Conv"])
def test_the_weights_of_integer_products_stay_narrow(build, reader):
    node, x_shape, w_shape, axis, _, formula = READERS[reader]
    x, w = quantized(x_shape, U8), quantized(w_shape, S8, axis)
    y = Rounding(formula(x.real, w.real), U8)
    text = dequantize("x") + dequantize("w", axis) + f"yf = {node.replace('(x', '(xf')}" + QUANTIZE
    built = build(text, x=x, w=w, **y.parameters)
    y.check(*built.run("--threads=1"))
    assert_weights_stay_narrow(built, w.data.size)


# Plans.


def network(build, size, last="Relu"):
    """Two padded convolutions, a residual sum and one more op, from bytes to bytes."""

    def requantize(name, result):
        return f"""
          {name}q = QuantizeLinear({name}, xs, xz)
          {result} = DequantizeLinear({name}q, xs, xz)
        """

    x, w = quantized((1, 32, size, size), U8), quantized((32, 32, 3, 3), S8, 0, symmetric=True)
    w.scale /= 20
    text = dequantize("x") + dequantize("w")
    text += "conv1 = Conv <pads = [1, 1, 1, 1]> (xf, wf) relu = Relu(conv1)" + requantize(
        "relu", "a"
    )
    text += "conv2 = Conv <pads = [1, 1, 1, 1]> (a, wf)" + requantize("conv2", "b")
    text += "sum = Add(a, b)" + requantize("sum", "c")
    text += f"last = {last}(c) y = QuantizeLinear(last, xs, xz)"
    return build(text, x=x, w=w)


def test_activations_stay_8_bit_and_are_tiled(build):
    built, activation = network(build, 192), 32 * 192 * 192
    whole = built.run("--threads=1", "--without=tiling")
    untiled = built.figures["arena_bytes"]
    assert untiled < 4 * activation  # One of them in float32.
    assert "reference_steps" not in built.figures
    assert_equal(*built.run("--threads=1", "--goal=memory"), *whole, U8)
    assert built.figures["arena_bytes"] < untiled


def test_a_plan_names_the_nodes_that_run_in_float(build):
    names = network(build, 8, "Softmax").report("plan")["dequantized_nodes"]
    assert "last_node" in names
    assert not [name for name in names if "conv" in name]


def narrow_constants(build):
    """A model with constants of every narrow type, with odd counts of those that are packed."""
    operands = {"x": floats(2, 7), "s": quantized((7, 7), S4, 0, 4), "u": quantized((7, 7), U4, 1)}
    text = dequantize("s", 0, 4) + dequantize("u", 1) + "a = MatMul(x, sf) y0 = MatMul(a, uf)\n"
    for i, dtype in enumerate([np.float16, ml_dtypes.bfloat16, *FLOAT8S]):
        operands[f"w{i}"] = floats(7, 7).astype(dtype)
        text += f"f{i} = Cast <to = 1> (w{i}) y{i + 1} = MatMul(y{i}, f{i})\n"
    return build(text, outputs="y6", **operands)


@each("kind", ["static", "dynamic", "blocks", "narrow"])
@each(("command", "name"), [("plan", "p.binpb"), ("plan", "p.txtpb"), ("convert", "g.json")])
def test_saving_keeps_the_results(build, kind, command, name):
    text, constants, _ = n_bits(19, 77, level=4)
    built = {
        "static": lambda: network(build, 9),
        "dynamic": lambda: build(
            DYNAMIC_PRODUCTS[2], x=floats(5, 20), w=quantized((20, 9), S8, 1), b=floats(9)
        ),
        "blocks": lambda: build(text, x=floats(3, 77), **constants),
        "narrow": lambda: narrow_constants(build),
    }[kind]()
    (before,), weight_bytes = built.run(), built.figures["weight_bytes"]
    built.convert(command, name)
    assert_equal(*built.run(), before, before.dtype)
    assert built.figures["weight_bytes"] == weight_bytes
    assert not built.figures["planned_again"]


# Bad parameters.


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


N_BITS = "ms.MatMulNBits <K = 32, N = 4, bits = {}, block_size = {}> (f, packed, {})"
GATHER = "ms.GatherBlockQuantized <block_size = {}> (nibbles, index, {})"
# The node, what stands for `bad` in it, and a word of the cause.
BAD_NODES = [
    *(("QuantizeLinear(f, bad, z)", np.float32(s), "scale") for s in (0, np.nan, np.inf)),
    ("DequantizeLinear(x, bad, z)", np.float32(np.nan), "scale"),
    ("DequantizeLinear(x, bad)", ones(5), "scale"),
    ("DequantizeLinear(x, bad)", ones(4, 2), "scale"),
    ("DequantizeLinear <axis = 2> (x, bad)", ones(32), "axis"),
    ("DequantizeLinear(x, s, bad)", np.int8(0), "zero"),
    ("DequantizeLinear(x, s, bad)", ones(32, dtype=U8), "zero"),
    ("DequantizeLinear <block_size = -16> (x, bad)", ones(4, 2), "block"),
    ("DequantizeLinear <block_size = 8> (x, bad)", ones(4, 2), "block"),
    ("QuantizeLinear <block_size = 32> (f, bad)", ones(4, 2), "block"),
    ("MatMulInteger(x, w, z, bad)", ones(3, dtype=U8), "zero"),
    ("MatMulInteger(x, w, bad)", np.int8(0), "zero"),
    ("QLinearMatMul(x, s, z, w, bad, z, s, z)", ones(3), "scale"),
    ("QLinearMatMul(x, s, z, w, s, z, bad, z)", np.float32(0), "scale"),
    ("ConvInteger(image, filters, z, bad)", ones(3, dtype=U8), "zero"),
    ("QLinearConv(image, s, z, filters, bad, z, s, z)", ones(3), "scale"),
    ("QLinearConv(image, bad, z, filters, s, z, s, z)", ones(2), "scale"),
    ("ms.QGemm(x, s, z, w, bad, z)", ones(3), "scale"),
    ("ms.QLinearAdd(x, s, z, x, s, z, bad, z)", np.float32(0), "scale"),
    ("ms.DynamicQuantizeMatMul(f, w, bad)", ones(3), "scale"),
    (N_BITS.format(4, 0, "bad"), ones(4, 2), "block"),
    (N_BITS.format(4, 2**62, "bad"), ones(4, 2), "block"),
    (N_BITS.format(9, 16, "bad"), ones(4, 2), "bits"),
    (N_BITS.format(4, 16, "bad"), ones(4, 3), "scale"),
    (N_BITS.format(4, 16, "scales, bad"), ones(4, 3, dtype=U8), "zero"),
    (N_BITS.format(4, "16, accuracy_level = 9", "bad"), ones(4, 2), "accuracy_level"),
    (N_BITS.replace("packed", "bad").format(4, 16, "scales"), ones(0, dtype=U8), "'b'"),
    (GATHER.format(0, "bad"), ones(4, 2), "block"),
    (GATHER.format(16, "bad"), ones(4, 3), "scale"),
]


@each(("node", "bad", "cause"), BAD_NODES)
def test_bad_parameters_are_refused_with_the_name_of_the_node(build, node, bad, cause):
    inputs = {"x": ones(4, 32, dtype=U8), "f": ones(4, 32), "index": np.array([1])}
    inputs["image"] = ones(1, 2, 3, 3, dtype=U8)
    constants = {"s": np.float32(1), "z": U8(0), "w": ones(32, 4, dtype=U8), "scales": ones(4, 2)}
    constants |= {"filters": ones(4, 2, 1, 1, dtype=U8), "packed": ones(4, 2, 8, dtype=U8)}
    constants["nibbles"] = ones(4, 32, dtype=S4)
    built = build(f"y = {node}", " ".join(inputs), bad=bad, **inputs, **constants)
    _, name, rest = built.error("plan").partition("y_node")
    assert name and cause in rest.lower()
