"""Tests the integer kernels, and the rarer ops that are expanded into others, against NumPy."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(19)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def extremes(dtype, count=37):
    """Integers of the whole range, which include its ends and those around zero."""
    info = np.iinfo(dtype)
    numbers = RANDOM.integers(info.min, info.max, count, dtype, endpoint=True)
    numbers[:6] = [info.min, info.max, 0, 1, 2, -1 if info.min else 3]
    return numbers


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def check_all(model, formulas, opset=29, **inputs):
    """Runs one model with an output for each formula, exactly, and on no reference kernel."""
    ports = ", ".join(f"float[] {name}" for name in inputs)
    outputs = ", ".join(f"float[] y{i}" for i in range(len(formulas)))
    body = " ".join(f"y{i} = {text}" for i, text in enumerate(formulas))
    made = model(f"g ({ports}) => ({outputs}) {{ {body} }}", opset)
    report = made.check(expected=list(formulas.values()), tolerance=0, **inputs)
    assert "reference_steps" not in report


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_ops_on_a_column_and_a_row(model, dtype):
    a, b = extremes(dtype)[:, None], extremes(dtype)
    d = np.where(b == 0, dtype(5), b)
    exact_a, exact_d = a.astype(object), d.astype(object)
    quotient = abs(exact_a) // abs(exact_d) * np.where((a < 0) == (d < 0), 1, -1).astype(object)

    def wrap(numbers):
        return (numbers % 2**64).astype(np.uint64).astype(dtype)

    formulas = {
        "Add(a, b)": a + b,
        "Sub(a, b)": a - b,
        "Mul(a, b)": a * b,
        "Div(a, d)": wrap(quotient),
        "Mod(a, d)": wrap(exact_a % exact_d),
        "Mod <fmod = 1> (a, d)": wrap(exact_a - quotient * exact_d),
        "Max(a, b, d)": np.maximum(np.maximum(a, b), d),
        "Min(a, b)": np.minimum(a, b),
        "Abs(b)": abs(b),
        "Sign(b)": np.sign(b),
        "Equal(a, b)": a == b,
        "Less(a, b)": a < b,
        "GreaterOrEqual(a, b)": a >= b,
        "BitwiseAnd(a, b)": a & b,
        "BitwiseOr(a, b)": a | b,
        "BitwiseXor(a, b)": a ^ b,
        "BitwiseNot(b)": ~b,
    }
    check_all(model, formulas, a=a, b=b, d=d)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_shifts_by_any_count(model, dtype):
    x, width = extremes(dtype)[:, None], np.iinfo(dtype).bits
    n = np.array([0, 1, 5, width - 1, width, 100, -1]).astype(dtype)
    valid = (n >= 0) & (n < width)
    safe = np.where(valid, n, dtype(0))
    formulas = {
        'BitShift <direction = "LEFT"> (x, n)': np.where(valid, x << safe, dtype(0)),
        'BitShift <direction = "RIGHT"> (x, n)': np.where(valid, x >> safe, -(x < 0).astype(dtype)),
    }
    check_all(model, formulas, x=x, n=n)


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_division_by_zero_fails_the_run(nodes, op):
    x = np.arange(5000, dtype=np.int32)
    assert "divided by zero" in nodes(f"y = {op}(x, d)", "x d").error("run", x=x, d=x - 4321)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("axis", [0, 1])
def test_integer_ops_along_an_axis(model, nodes, dtype, axis):
    x = RANDOM.choice(extremes(dtype, 12), (33, 41))
    flipped = x.shape[axis] - 1 - np.flip(x, axis).argmin(axis)
    formulas = {
        f"ReduceSum <axes = [{axis}], keepdims = 0> (x)": x.sum(axis, dtype),
        f"ReduceProd <axes = [{axis}], keepdims = 0> (x)": x.prod(axis, dtype),
        f"ReduceMax <axes = [{axis}], keepdims = 0> (x)": x.max(axis),
        f"ReduceMin <axes = [{axis}], keepdims = 0> (x)": x.min(axis),
        f"ArgMax <axis = {axis}, keepdims = 0> (x)": x.argmax(axis),
        f"ArgMin <axis = {axis}, keepdims = 0, select_last_index = 1> (x)": flipped,
    }
    check_all(model, formulas, opset=12, x=x)
    nodes("y = CumSum(x, a)", a=axis).check(x=x, expected=[x.cumsum(axis, dtype)], tolerance=0)
    best = np.argsort(~x, axis, kind="stable").take(range(5), axis)
    nodes(f"v, y = TopK <axis = {axis}> (x, k)", k=[5]).check(x=x, expected=[best], tolerance=0)


def test_a_bit_cast_reads_the_rounded_float16(nodes):
    x = np.float16([1, -2.5, 0.1, 65504])
    made = nodes("n = Neg(x) y = BitCast <to = 4> (n)", opset=26)
    made.check(x=x, expected=[(-x).view(np.uint16)], tolerance=0)
    assert "as wide as float16" in nodes("y = BitCast <to = 1> (x)", opset=26).error("run", x=x)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_one_hot_stores_little_but_its_output(nodes, dtype):
    x = RANDOM.integers(-600, 600, 300).astype(dtype)
    hot = np.where(x < 0, x + 500, x)[:, None] == np.arange(500)
    made = nodes("y = OneHot(x, depth, values)", depth=dtype(500), values=np.float32([-1, 3]))
    report = made.check(x=x, expected=[np.where(hot, 3, -1).astype(np.float32)], tolerance=0)
    assert "reference_steps" not in report
    assert report["working_bytes"] < 4.5 * hot.size


def test_an_old_hardmax_takes_the_trailing_axes_together(nodes):
    x = floats(3, 4, 5)
    expected = np.float32(x == x.max((1, 2), keepdims=True))
    nodes("y = Hardmax(x)", opset=11).check(x=x, expected=[expected], tolerance=0)


def test_a_line_of_zeros_is_normalised_to_zeros(nodes):
    expected = np.float32([[0, 0], [0.6, -0.8]])
    nodes("y = LpNormalization(x)").check(x=np.float32([[0, 0], [3, -4]]), expected=[expected])


def test_a_sequence_longer_than_its_axis_fails_the_run(nodes):
    made = nodes("y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, n)", "x n")
    x = floats(2, 3, 2)
    made.check(x=x, n=np.int64([0, 3]), expected=[np.stack([x[0], x[1, ::-1]])], tolerance=0)
    assert made.error("run", x=x, n=np.int64([4, 1]))


def test_a_cache_wraps_only_if_it_is_circular(nodes):
    inputs = {"x": floats(2, 3, 4, 5), "u": floats(2, 3, 2, 5), "i": np.int64([3, 1])}
    expected = inputs["x"].copy()
    expected[0][:, [3, 0]], expected[1][:, [1, 2]] = inputs["u"]
    made = nodes('y = TensorScatter <mode = "circular"> (x, u, i)', "x u i", 24)
    made.check(expected=[expected], tolerance=0, **inputs)
    assert nodes("y = TensorScatter(x, u, i)", "x u i", 24).error("run", **inputs)


def test_log_cum_sum_exp_of_extreme_numbers(nodes):
    x = np.float32([-np.inf, -np.inf, 1000, 1000, np.inf, np.inf, np.nan, 0])
    expected = np.float32(
        [-np.inf, -np.inf, 1000, 1000 + np.log(2), np.inf, np.inf, np.nan, np.nan]
    )
    nodes("y = LogCumSumExp(x)", opset=29).check(x=x, expected=[expected], tolerance=1e-7)


@pytest.mark.parametrize("radix, digits", [(2, 1), (32, 1), (3, 5), (3, 39), (256, 7)])
@pytest.mark.parametrize("word, number", [("<u1", 2), ("<u4", 12)])
def test_packing_and_unpacking(nodes, radix, digits, word, number):
    codes = RANDOM.integers(0, radix, (83, 3)).astype(np.uint8)
    bits, width = (radix**digits - 1).bit_length(), np.dtype(word).itemsize
    words = -(-(-(-len(codes) // digits) * bits) // (8 * width))

    def pack(line):
        terms = (int(c) * radix ** (i % digits) << i // digits * bits for i, c in enumerate(line))
        return np.frombuffer(sum(terms).to_bytes(words * width, "little"), word)

    packed = np.stack([pack(line) for line in codes.T], 1)
    code = f"axis = 0, radix = {radix}, group_size = {digits}"
    made = nodes(f"y = Pack <{code}, output_type = {number}> (x)", opset=29)
    made.check(x=codes, expected=[packed], tolerance=0)
    made = nodes(f"y = Unpack <{code}> (x, n)", opset=29, n=len(codes))
    made.check(x=packed, expected=[codes], tolerance=0)


def test_gguf_blocks_with_scales_of_six_bits(nodes):
    blocks = RANDOM.integers(0, 256, (3, 144)).astype(np.uint8)
    blocks[:, :4] = np.float16([0.25, 0.5]).view(np.uint8)
    expected = np.empty((3, 8, 32), np.float32)
    for row, block in zip(expected, blocks.astype(np.int64), strict=True):
        for i in range(8):
            scale, least = block[[4 + i % 4, 8 + i % 4]]
            if i >= 4:
                scale = block[8 + i] % 16 + scale // 64 * 16
                least = block[8 + i] // 16 + least // 64 * 16
            codes = block[16 + i // 2 * 32 :][:32] >> i % 2 * 4 & 15
            row[i] = 0.25 * (scale % 64) * codes - 0.5 * (least % 64)
    made = nodes('y = DequantizePacked <format = "gguf:q4_k", shape = [3, 256]> (x)', opset=29)
    made.check(x=blocks.ravel(), expected=[expected.reshape(3, 256)], tolerance=0)
    assert "shape" in made.error("run", x=blocks.ravel()[1:])


@pytest.mark.parametrize("rows", [1, 9])
def test_grouped_products_of_few_and_many_rows(nodes, rows):
    x, w, i = floats(rows, 6), floats(4, 5, 6), RANDOM.integers(0, 4, (rows, 2))
    made = nodes("y = GroupedMatMul <transB = 1> (x, w, i)", "x i", 29, w=w)
    made.check(x=x, i=i, expected=[np.einsum("mk,msnk->msn", x, w[i])])
