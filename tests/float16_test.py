"""On the CPU a float16 graph is computed in float32, and rounds only where it casts or returns."""

import math

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper
from program import feed, in_scratch_folder, report, run  # noqa: F401

f16, f32 = np.float16, np.float32
HEADER = '<ir_version: 10, opset_import: ["" : 23, "local" : 1]>'
ROOT = """<domain: "local", opset_import: ["" : 23]> Root (a) => (b) { b = Sqrt(a) }"""
# Their squares are past float16's 65504, or below its least number.
X = f16([[300, -400, 1000], [1e-4, 20000, 2e-4]])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(f16)


def save(nodes, inputs, constants=None, path="model.onnx"):
    model = onnx.parser.parse_model(f"{HEADER} g () => (y) {{ {nodes} }} {ROOT}")
    for name, array in inputs.items():
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, dtype, array.shape))
    for name, array in (constants or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, path)
    return path


def result(nodes, inputs, constants=None, *flags):
    return run(save(nodes, inputs, constants), *flags, **inputs)[0]


def in_float32(arrays):
    return {name: a.astype(f32) if a.dtype == f16 else a for name, a in arrays.items()}


def kernels(path):
    report("plan", path, "-o", "plan.txtpb", "--threads=1")
    with open("plan.txtpb") as plan:
        return [line.split('"')[1] for line in plan if line.strip().startswith("kernel:")]


@pytest.mark.parametrize("flags", [[], ["--without=fusion"]])
@pytest.mark.parametrize(
    "middle",
    [
        "t = Identity(s)",
        "u = Transpose(s)  t = Transpose(u)",
        "u = Concat<axis = 0>(s, x)  t, rest = Split<axis = 0, num_outputs = 2>(u)",
        "t = Gather(s, rows)",
        "t = ScatterElements(x, places, s)",
        'u = Sub(x, x)  t = ScatterElements<reduction = "add">(u, places, s)',
        "u = Pad(s, pads)  t = Gather(u, rows)",
        "u = Equal(x, x)  t = Where(u, s, x)",
        "t, kept = Dropout(s)",
        "u = Sum(s, s, s)  v = Mean(s, s)  w = Sub(u, v)  t = Sub(w, s)",
        't = Einsum<equation = "ij,ij->ij">(x, x)',
        "u = Unsqueeze(s, zero)  t = ReduceMax<keepdims = 0>(u, zero)",
        "u = Unsqueeze(s, zero)  v, i = TopK<axis = 0>(u, one)  t = Squeeze(v, zero)",
        "u = SequenceConstruct(x, s)  t = SequenceAt(u, last)",
        """t = If(yes) <then_branch = a () => (float16[2, 3] p) { p = Abs(s) },
                        else_branch = b () => (float16[2, 3] q) { q = Abs(x) }>""",
        """t = Loop(trips, , s) <body = b (int64 i, bool go, float16[2, 3] p) => (bool on, q) {
               on = Identity(go)  q = Neg(p) }>""",
    ],
)
def test_nothing_rounds_on_the_way(middle, flags):
    constants = dict(rows=[0, 1], places=[[0] * 3, [1] * 3], pads=[0, 0, 1, 0], zero=[0], one=[1])
    constants |= dict(last=1, yes=True, trips=2)
    y = result(f"s = Mul(x, x)  {middle}  y = local.Root(t)", {"x": X}, constants, *flags)
    np.testing.assert_array_equal(y, abs(X), strict=True)


@pytest.mark.parametrize(
    "middle",
    [
        "t = Reshape(s, shape)",
        "u = Reshape(s, shape)  v = Cast<to = 9>(u)  i = NonZero(v)  j = Transpose(i)"
        "  w = GatherND(u, j)  t = Reshape(w, shape)",
        "u = SequenceConstruct(x, s)  t = SequenceAt(u, last)",
        "c = Mul(constant, constant)  t = Reshape(c, shape)",
        """t = If(yes) <then_branch = a () => (float16[2, 3] p) { p = Abs(s) },
                        else_branch = b () => (float16[2, 3] q) { q = Abs(x) }>""",
    ],
)
def test_nothing_rounds_at_a_shape_that_depends_on_data(middle):
    inputs = {"x": X, "shape": np.array(X.shape), "last": np.array(1), "yes": np.array(True)}
    nodes = f"s = Mul(x, x)  {middle}  y = Sqrt(t)"
    np.testing.assert_array_equal(result(nodes, inputs, {"constant": X}), abs(X), strict=True)
    assert "s" not in report("plan", "model.onnx").get("dynamic_values", [])


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("cast", ["Cast<to = 10>(wide)", "CastLike(wide, x)"])
def test_a_cast_to_float16_rounds(cast, known):
    nodes = f"""s = Mul(x, x)  wide = Cast<to = 1>(s)  r = {cast}
                a = Sqrt(r)  b = Sqrt(s)  y = Concat<axis = 0>(a, b)"""
    y = result(nodes, {}, {"x": X}) if known else result(nodes, {"x": X})
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(y, np.vstack([np.sqrt(X * X), abs(X)]), strict=True)


@pytest.mark.parametrize("cast", ["Identity(s)", "Cast<to = 10>(s)", "CastLike(s, x)"])
def test_a_cast_from_float16_does_not(cast):
    y = result(f"s = Mul(x, x)  r = {cast}  y = Cast<to = 1>(r)", {"x": X})
    np.testing.assert_array_equal(y, X.astype(f32) ** 2, strict=True)


def test_a_state_is_rounded_between_runs():
    with open("sum.txtpb", "w") as graph:
        graph.write("""format_version: 1 graph {
          inputs { name: "x" type { dtype: FLOAT16 shape: [{ extent: 1 }] } }
          states { initial { name: "sum" dtype: FLOAT16 shape: [1] reals: [2048] } next: "next" }
          nodes { op: "Add" inputs: ["sum", "x"] outputs: "next" }
          nodes { op: "Sub" inputs: ["next", "start"] outputs: "y" }
          constants { name: "start" dtype: FLOAT16 shape: [1] reals: [2048] }
          outputs { name: "y" } }""")
    assert run("sum.txtpb", "--repeat=5", x=f16([0.5]))[0] == 0.5


OUTLIERS = normal(4, 96) + f16(300) * (np.arange(96) == 5)
NUMBERS = dict(one=1, two=2, three=3, half=0.5, epsilon=1e-5, root2=math.sqrt(2), cubic=0.044715)
NUMBERS |= dict(k=math.sqrt(2 / math.pi), lowest=-65504, eighth=0.125)
PATTERNS = {
    "layer norm": """m = ReduceMean(x, last)  d = Sub(x, m)  p = Pow(d, two)
        v = ReduceMean(p, last)  a = Add(v, epsilon)  s = Sqrt(a)  n = Div(d, s)
        g = Mul(n, row)  y = Add(g, row)""",
    "rms norm": """p = Mul(x, x)  v = ReduceMean(p, last)  a = Add(v, epsilon)  s = Sqrt(a)
        r = Reciprocal(s)  n = Mul(x, r)  y = Mul(n, row)""",
    "softmax": """s = Mul(x, eighth)  e = Exp(s)  t = ReduceSum(e, last)  y = Div(e, t)""",
    "attention": """t = Transpose(x)  s = MatMul(x, t)  c = Mul(s, eighth)
        m = Where(triangle, c, lowest)  p = Softmax(m)  y = MatMul(p, x)""",
    "epilogue": "p = MatMul(x, matrix)  a = Add(p, row)  r = Relu(a)  y = MatMul(r, matrix)",
    "convolution": """i = Reshape(x, image)  c = Conv(i, filters)  s = Mul(c, channels)
        n = BatchNormalization(s, row, row, row, positive)  r = Relu(n)  y = GlobalMaxPool(r)""",
}
CONSTANTS = {name: np.array(number, f16) for name, number in NUMBERS.items()} | dict(
    last=np.array([-1]),
    image=np.array([1, 4, 8, 12]),
    triangle=np.tri(4, dtype=bool),
    row=normal(96),
    positive=abs(normal(96)) + 1,
    channels=normal(96, 1, 1),
    matrix=normal(96, 96) / 8,
    filters=normal(96, 4, 3, 3),
)


@pytest.mark.parametrize("name", PATTERNS)
def test_it_takes_the_kernels_of_float32_and_rounds_their_result(name):
    inputs = {"x": OUTLIERS}
    wide = save(PATTERNS[name], in_float32(inputs), in_float32(CONSTANTS), "wide.onnx")
    narrow = save(PATTERNS[name], inputs, CONSTANTS)
    (expected,), (y,) = run(wide, **in_float32(inputs)), run(narrow, **inputs)
    assert np.isfinite(y).all()
    np.testing.assert_array_equal(y, expected.astype(f16), strict=True)
    others = [[k for k in kernels(path) if k != "cpu/elementwise"] for path in (wide, narrow)]
    assert others[0] == others[1]
    assert len(kernels(narrow)) <= len(kernels(wide)) + 2  # The casts at either end.


@pytest.mark.parametrize(
    "gate",
    [
        "d = Div(x, root2)  g = Erf(d)",
        "p = Pow(x, three)  c = Mul(p, cubic)  s = Add(x, c)  u = Mul(s, k)  g = Tanh(u)",
    ],
)
def test_gelu_is_recognised_with_float16_constants(gate):
    x = np.append(np.linspace(-4, 4, 65), [300, -300]).astype(f16)
    y = result(f"{gate}  a = Add(g, one)  m = Mul(x, a)  y = Mul(m, half)", {"x": x}, CONSTANTS)
    exact = [v * (1 + math.erf(v / math.sqrt(2))) / 2 for v in x.tolist()]
    np.testing.assert_allclose(y, exact, rtol=1e-3, atol=5e-4)
    kernels("model.onnx")
    with open("plan.txtpb") as plan:
        assert 'op: "Gelu"' in plan.read()


def test_the_attention_op_keeps_its_scale_and_its_scores_in_float32():
    inputs = {"q": OUTLIERS.reshape(1, 1, 4, 96), "v": normal(1, 1, 4, 96)}
    nodes = "y = Attention<is_causal = 1, scale = 1e-9, softcap = 1e6>(q, q, v)"
    expected = result(nodes, in_float32(inputs))
    np.testing.assert_array_equal(result(nodes, inputs), expected.astype(f16), strict=True)


def test_a_gathered_table_stays_float16_and_a_large_weight_is_packed():
    table, weights = normal(4096, 256), normal(256, 4096)
    inputs = {"i": np.array([7, 4000])}
    y = result("e = Gather(table, i)  y = MatMul(e, w)", inputs, {"table": table, "w": weights})
    np.testing.assert_allclose(y, table[[7, 4000]].astype(float) @ weights, rtol=1e-3, atol=1e-3)
    figures = report("run", "model.onnx", "--threads=1", *feed(**inputs))
    assert figures["weight_bytes"] < 1.05 * (table.nbytes + 2 * weights.nbytes)
    assert figures["working_bytes"] < weights.nbytes / 8


def test_a_weight_that_the_graph_itself_casts_stays_float16():
    weights = normal(1024, 1024)
    save("c = Cast<to = 1>(w)  y = MatMul(x, c)", {"x": np.ones((1, 1024), f32)}, {"w": weights})
    # Packing adds the figures by which the kernel checks its accuracy.
    assert weights.nbytes <= report("plan", "model.onnx")["weight_bytes"] < 1.01 * weights.nbytes
