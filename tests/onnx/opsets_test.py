"""Tests the ops of the newest and the oldest opsets, and the shapes that exporters declare."""

import numpy as np
import onnx
import pytest

RANDOM = np.random.default_rng(6)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("opset", range(26, 30))
def test_the_newest_opsets_are_read(nodes, opset):
    x = floats(3)
    nodes("y = Relu(x)", opset=opset).check(x=x, expected=[x.clip(0)])


def test_an_opset_of_unknown_meaning_is_refused(nodes):
    assert "opset 30 is not supported" in nodes("y = Relu(x)", opset=30).error("run", x=floats(3))


@pytest.mark.parametrize("shape", [(4,), (4, 4), (2, 4, 4), (2, 3, 4, 4)])
@pytest.mark.parametrize("flip", [0, 1])
def test_gemm_takes_any_rank(nodes, shape, flip):
    x, w, c = floats(*shape), floats(5, 4), floats(*shape[-2:-1], 5)
    a = x.swapaxes(-1, -2) if flip and x.ndim > 1 else x
    text = f"y = Gemm <alpha = 2.0, beta = -1.0, transA = {flip}, transB = 1> (x, w, c)"
    nodes(text, opset=29, w=w, c=c).check(x=x, expected=[2 * a @ w.T - c])


@pytest.mark.parametrize("alpha, beta, expected", [(1.0, 1.0, 2**53 + 11), (0.5, -0.4, 2**52 + 1)])
def test_gemm_of_integers(nodes, alpha, beta, expected):
    x, w, c = np.int64([[2**53, 2]]), np.int64([[1], [3]]), np.int64([5])
    text = f"y = Gemm <alpha = {alpha}, beta = {beta}> (x, w, c)"
    nodes(text, opset=13, w=w, c=c).check(x=x, expected=[np.int64([[expected]])])


@pytest.mark.parametrize(
    "opset, settings, alpha, beta",
    [
        (28, "", 25 / 46, 21 / 46),
        (29, "", 0.54, 0.46),
        (29, "<alpha = 0.75>", 0.75, 0.46),
        (29, "<beta = 0.25>", 0.54, 0.25),
    ],
)
def test_the_coefficients_of_a_hamming_window(nodes, opset, settings, alpha, beta):
    window = nodes(f"y = HammingWindow {settings} (n)", "", opset, n=8)
    window.convert("convert", "graph.json")
    window.check(expected=[np.float32(alpha - beta * np.cos(np.arange(8) * np.pi / 4))])


def test_mean_variance_normalization_adds_its_epsilon_to_the_deviation(nodes):
    x = floats(3, 5)
    made = nodes("y = MeanVarianceNormalization <axes = [-1], epsilon = 0.5> (x)", opset=29)
    centred = x - x.mean(1, keepdims=True)
    made.check(x=x, expected=[centred / (x.std(1, keepdims=True) + 0.5)])


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space_undoes_space_to_depth(nodes, mode):
    x, settings = floats(2, 3, 4, 6), f'<blocksize = 2, mode = "{mode}">'
    text = f"d = SpaceToDepth {settings} (x) y = DepthToSpace {settings} (d)"
    nodes(text, opset=28).check(x=x, expected=[x], tolerance=0)


@pytest.mark.parametrize("op, shape", [("ScatterElements", [3]), ("ScatterND", [3, 1])])
@pytest.mark.parametrize(
    "dtype, data, updates, expected",
    [
        (np.float32, [1, 2, 3], [2, 6, np.inf], [3, 2, np.inf]),
        (np.float32, [3e38, 2, 3], [3e38, 3e38, np.nan], [3e38, 2, np.nan]),
        (np.int8, [127, 2, -3], [127, 126, 0], [126, 2, -2]),
        (np.int64, [2**63 - 1, 2, 3], [2**63 - 1, 2**63 - 1, 4], [2**63 - 1, 2, 3]),
    ],
)
def test_a_scatter_takes_the_mean(nodes, op, shape, dtype, data, updates, expected):
    made = nodes(f'y = {op} <reduction = "mean"> (x, i, u)', "x i u", 29)
    i = np.int32([0, -3, 2]).reshape(shape)
    made.check(x=dtype(data), i=i, u=dtype(updates), expected=[dtype(expected)], tolerance=0)


def test_gather_nd_takes_int32_indices(nodes):
    x, i = floats(3, 4, 2), np.int32([[2, -1], [0, 1]])
    nodes("y = GatherND(x, i)", "x i", 29).check(x=x, i=i, expected=[x[[2, 0], [-1, 1]]])


def test_a_float_mod_has_the_sign_of_its_divisor(nodes):
    x, z = np.float32([-4.5, 4.5, 3, -3, np.inf]), np.float32([2, -2, np.inf, np.inf, 2])
    expected = np.float32([1.5, -1.5, 3, np.inf, np.nan])
    nodes("y = Mod(x, z)", "x z", 28).check(x=x, z=z, expected=[expected])


def test_a_float16_range_counts_in_its_stash_type(nodes):
    ends = dict(zip("abc", np.float16([2040, 2060, 1]), strict=True))
    made = nodes("y = Range <stash_type = 1> (a, b, c)", "", 27, **ends)
    made.check(expected=[np.arange(2040, 2060).astype(np.float16)], tolerance=0)
    refused = nodes("y = Range <stash_type = 7> (a, b, c)", "", 27, **ends)
    assert "'stash_type'" in refused.error("run")


# Old opsets.


@pytest.mark.parametrize(
    "opset, settings, shape",
    [
        (8, "spatial = 1", (3,)),
        (8, "spatial = 0", (3,)),
        (8, "spatial = 0", (3, 4, 5)),
        (6, "spatial = 1, is_test = 1", (3,)),
        (3, "is_test = 1, consumed_inputs = [0, 0, 0, 1, 1]", (3,)),
    ],
)
def test_the_old_attributes_of_a_batch_norm(nodes, opset, settings, shape):
    x, given = floats(2, 3, 4, 5), {name: abs(floats(*shape)) + 1 for name in "sbmv"}
    s, b, m, v = (each.reshape((*shape, 1, 1)[:3]) for each in given.values())
    made = nodes(f"y = BatchNormalization <{settings}> (x, s, b, m, v)", opset=opset, **given)
    made.check(x=x, expected=[(x - m) / np.sqrt(v + 1e-5) * s + b])


@pytest.mark.parametrize(
    "text, shape, expected",
    [
        ("Add <broadcast = 1> (x, w)", (3,), lambda x, w: x + w),
        ("Add <broadcast = 0> (x, w)", (3, 3, 3), lambda x, w: x + w),
        ("Mul <broadcast = 1, axis = 1> (x, w)", (3,), lambda x, w: x * w[:, None]),
        ("Sub <broadcast = 1, axis = 0> (x, w)", (3, 3), lambda x, w: x - w[..., None]),
        ("Less <broadcast = 1, axis = 0> (x, w)", (3,), lambda x, w: x < w[:, None, None]),
        ("Div <broadcast = 1, axis = 1> (x, w)", (), lambda x, w: x / w),
        ("PRelu(x, w)", (3,), lambda x, w: np.where(x < 0, x * w[:, None], x)),
        ("PRelu(x, w)", (1,), lambda x, w: np.where(x < 0, x * w, x)),
        ("Gemm <broadcast = 1> (x, w, w)", (3, 3), lambda x, w: x @ w + w),
        ("Concat(x, w)", (3, 1, 3), lambda x, w: np.concatenate([x, w], 1)),
        ("Dropout <is_test = 1, ratio = 0.5> (x)", (), lambda x, w: x),
        ("Neg <consumed_inputs = [0]> (x)", (), lambda x, w: -x),
    ],
)
def test_the_attributes_before_opset_7(nodes, text, shape, expected):
    x, w = floats(3, 3, 3), floats(*shape)
    made = nodes(f"y = {text}", opset=3, w=w)
    made.convert("convert", "graph.json")
    made.check(x=x, expected=[expected(x, w)])


def test_old_attributes_that_cannot_be_honoured_are_refused(nodes):
    x = floats(3, 3)
    assert "training" in nodes("y = Dropout <is_test = 0> (x)", opset=6).error("run", x=x)
    assert "no attribute 'axis'" in nodes("y = Add <axis = 0> (x, x)", opset=7).error("run", x=x)


# Declarations.


def with_open_axes(model, name):
    made = model("g (float[A, 3, B] x, float[C] z) => (float[D, 3, E] y) { y = Add(x, z) }")
    for port in [*made.proto.graph.input, *made.proto.graph.output]:
        for axis in port.type.tensor_type.shape.dim:
            if axis.dim_param:
                setattr(axis, "dim_param" if isinstance(name, str) else "dim_value", name)
    onnx.save(made.proto, made.path)
    return made


@pytest.mark.parametrize("name", ["None", "unk", "*", "-1", "?", "", "Unknown", "dynamic", -1, -2])
def test_axes_with_a_placeholder_for_a_name_are_independent(model, name):
    made, x, z = with_open_axes(model, name), floats(2, 3, 5), floats(1)
    made.check(x=x, z=z, expected=[x + z])
    assert "--dim x:0=N --dim x:2=N --dim z:0=N" in made.error("plan")
    made.convert("plan", "plan.json", "--dim=x:0=2", "--dim=x:2=5", "--dim=z:0=1")
    assert not made.check(x=x, z=z, expected=[x + z])["planned_again"]
    made.check(x=x[:1], z=z, expected=[x[:1] + z])


def test_a_placeholder_binds_and_bounds_all_its_axes(model):
    made, x, z = with_open_axes(model, "None"), floats(2, 3, 5), floats(5)
    made.check("--dim=None=5", "--dim=x:0=2", x=x, z=z, expected=[x + z])
    assert "'None' is 5" in made.error("run", "--dim=None=5", x=x, z=z)
    made.check("--max-dim=None=5", x=x, z=z, expected=[x + z])
    assert "above its bound of 4" in made.error("run", "--max-dim=None=4", x=x, z=z)


@pytest.mark.parametrize("name", ["n", "unk__7"])
def test_axes_with_a_real_name_are_equal(model, name):
    error = with_open_axes(model, name).error("run", x=floats(2, 3, 5), z=floats(5))
    assert f"'{name}' is 2" in error


@pytest.mark.parametrize("counter", ["", "[1]"])
@pytest.mark.parametrize("condition", ["", "[1]"])
@pytest.mark.parametrize("outer", [(), (1,)])
def test_a_loop_body_gets_the_ranks_that_it_declares(model, counter, condition, outer):
    made = model(f"""g (int64[] n, bool[] go) => (int64[] trips, bool[] conditions) {{
      trips, conditions = Loop (n, go) <body = b (int64{counter} i, bool{condition} c)
                                               => (bool{condition} d, int64[] j, bool[] e) {{
        j = Identity(i)
        e = Identity(c)
        d = If (c) <then_branch = t () => (bool[] same) {{ same = Identity(c) }},
                    else_branch = f () => (bool[] other) {{ other = Not(c) }}>
      }}>
    }}""")
    made.convert("convert", "graph.json")
    expected = [np.arange(3).reshape((3, 1) if counter else 3)]
    expected += [np.ones((3, 1) if condition else 3, bool)]
    made.check(n=np.full(outer, 3), go=np.full(outer, True), expected=expected)
