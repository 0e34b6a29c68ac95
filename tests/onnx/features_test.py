"""Tests, through the memfit program, what exporters emit and ONNX's node tests do not cover."""

import os
import subprocess

import numpy as np
import onnx
import onnx.reference
import pytest

FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>\n'
RANDOM = np.random.default_rng(5)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


FED_SHAPE = """
g (float[4, 6] x, int64[2] shape) => (float[4, 6] early, float[?, ?] late, float[4, 6] back) {
  a = Tanh(x)
  b = Softmax(a)
  early = Add(a, b)
  r = Reshape(b, shape)
  late = Softmax(r)
  original = Shape(x)
  again = Reshape(late, original)
  back = Mul(again, x)
}"""


@pytest.mark.parametrize("memory", ["auto", "dynamic", "no-reuse"])
def test_a_fed_shape_gives_the_right_outputs(model, memory):
    for shape in (ints(3, 8), ints(-1, 2)):
        report = model(FED_SHAPE).check(
            f"--memory={memory}", "--repeat=2", x=floats(4, 6), shape=shape
        )
        assert report["memory_mode"] == ("dynamic" if memory == "dynamic" else "mixed")


def test_a_mixed_plan_names_its_dynamic_values_and_can_be_saved(model):
    fed = model(FED_SHAPE)
    plan = fed.report("plan")
    assert plan["memory_mode"] == "mixed"
    assert plan["dynamic_values"] == ["r", "late", "again", "back"]
    fed.convert("plan", "plan.txtpb")
    assert fed.report("verify")["dynamic_values"] == plan["dynamic_values"]
    report = fed.check(x=floats(4, 6), shape=ints(24, 1))
    assert not report["planned_again"]
    assert report["working_bytes"] > plan["working_bytes"]
    assert "cannot take the shape [5,5]" in fed.error("run", x=floats(4, 6), shape=ints(5, 5))


@pytest.mark.parametrize("shift", [0, 0.5, -9])
def test_shapes_depend_on_data_twice_in_a_row(model, shift):
    model("""
    g (float[3, 5] x) => (float[?] y, int64 count) <float zero = {0}, float one = {1}> {
      positive = Greater(x, zero)
      where = NonZero(positive)
      tuples = Transpose(where)
      picked = GatherND(x, tuples)
      count = Size(picked)
      large = Greater(picked, one)
      again = NonZero(large)
      flat = Constant <value_ints = [-1]> ()
      indices = Reshape(again, flat)
      y = Gather(picked, indices)
    }""").check(x=floats(3, 5) + np.float32(shift))


def test_a_value_that_no_output_needs_does_not_make_a_plan_mixed(model):
    unused = model("g (float[4] x) => (float[4] y) { w = NonZero(x) y = Neg(x) }")
    assert unused.check(x=floats(4))["memory_mode"] == "static"


BRANCHES = """
g (float[N] x, float[N] w) => (float[?] y) <int64 three = {3}> {
  size = Size(x)
  long = Greater(size, three)
  y = If (long) <
    then_branch = t () => (float[?] out) { out = Mul(x, w) },
    else_branch = e () => (float[?] out) { w2 = Neg(x) out = Concat <axis = 0> (x, w2) }>
}"""


@pytest.mark.parametrize("size", [2, 5])
def test_an_if_on_a_shape_is_resolved_when_planning(model, size):
    branches = model(BRANCHES)
    assert branches.check(x=floats(size), w=floats(size))["memory_mode"] == "static"
    branches.convert("convert", "graph.json")
    branches.check(x=floats(size), w=floats(size))


def test_a_loop_over_a_sequence_is_unrolled(model):
    x, w = floats(4, 3), floats(3)
    report = model("""
    g (float[4, 3] x, float[3] w) => (float[?, ?] y, float[?, ?] scan) <bool go = {1}> {
      rows = SplitToSequence <keepdims = 0> (x)
      n = SequenceLength(rows)
      empty = SequenceEmpty()
      all, scan = Loop (n, go, empty) <body = b (int64 i, bool c, seq(float[3]) made)
                                              => (bool d, seq(float[3]) more, float[3] row) {
        d = Identity(c)
        row = SequenceAt(rows, i)
        scaled = Mul(row, w)
        more = SequenceInsert(made, scaled)
      }>
      y = ConcatFromSequence <axis = 1, new_axis = 1> (all)
    }""").check(x=x, w=w, expected=[(x * w).T, x])
    assert report["memory_mode"] == "static"


LOOP = """
g (float x, int64 n) => (float y, float[?] scan) <bool go = {{1}}, float nine = {{9}}> {{
  y, scan = Loop (n, go, x) <body = b (int64 i, bool c, float v) => (bool d, float u, float s) {{
    u = Add(v, v)
    s = Neg(u)
    d = {condition}
  }}>
}}"""


@pytest.mark.parametrize("trips", [0, 3])
def test_a_trip_count_can_be_fed(model, trips):
    doubled = np.float32(2) ** np.arange(trips + 1, dtype=np.float32)
    model(LOOP.format(condition="Identity(c)")).check(
        x=np.float32(1), n=np.int64(trips), expected=[doubled[-1], -doubled[1:]]
    )


def test_a_loop_can_end_by_its_data(model):
    model(LOOP.format(condition="Less(u, nine)")).check(
        x=np.float32(1), n=np.int64(9), expected=[np.float32(16), -np.float32([2, 4, 8, 16])]
    )


def test_functions_are_inlined_with_their_attributes(model):
    x = floats(2, 3)
    model(
        """g (float[2, 3] x) => (float[2, 3] y, float[2, 3] z) {
          y = local.Outer <slope = 0.5> (x)
          z = local.Leaky(x)
        }"""
        + FUNCTION
        + "Outer <slope> (a) => (b) { n = Neg(a) b = local.Leaky <alpha: float = @slope> (n) }"
        + FUNCTION
        + """Leaky <alpha: float = 0.25> (a, low) => (b) {
          l = LeakyRelu <alpha: float = @alpha> (a)
          b = Clip(l, low)
        }"""
    ).check(x=x, expected=[np.maximum(-x, -x / 2), np.maximum(x, x / 4)])


def test_recursive_functions_and_unknown_ops_inside_them_are_refused(model):
    caller = "g (float[2] x) => (float[2] y) { y = local.F(x) }" + FUNCTION
    assert "nested more than" in model(caller + "F (a) => (b) { b = local.F(a) }").error("plan")
    unknown = model(caller + "F (a) => (b) { c = StringNormalizer(a) b = local.G(c) }")
    assert "unsupported operators: StringNormalizer, local.G" in unknown.error("plan")


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iii->i", [(3, 3, 3)]),
        ("iji,k", [(3, 2, 3), (4,)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (5, 4)]),
        ("aB,Ba->", [(2, 3), (3, 2)]),
        ("ab,ab->a", [(2, 1), (2, 3)]),
        (",i", [(), (3,)]),
    ],
)
def test_einsum(model, equation, shapes):
    inputs = {f"x{i}": floats(*shape) for i, shape in enumerate(shapes)}
    ports = ", ".join(f"float[] {name}" for name in inputs)
    node = f'y = Einsum <equation = "{equation}"> ({", ".join(inputs)})'
    text = f"g ({ports}) => (float[] y) {{ {node} }}"
    model(text).check(expected=[np.einsum(equation, *inputs.values())], **inputs)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_behind_a_convolution(model, mode):
    model(f"""
    g (float[1, 3, 5, 4] x, float[6, 3, 1, 1] w) => (float[] y)
    <float[4] scales = {{1, 1, 2, 0.75}}> {{
      c = Conv(x, w)
      y = Resize <mode = "{mode}"> (c, , scales)
    }}""").check(x=floats(1, 3, 5, 4), w=floats(6, 3, 1, 1))


def test_corners_are_those_of_the_output_where_its_extent_is_rounded_down(model):
    half = model("""g (float[5] x) => (float[] y) <float[1] scales = {0.5}> {
      y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, , scales)
    }""")
    x = floats(5)
    half.check(x=x, expected=[x[[0, 4]]])


@pytest.mark.parametrize(("op", "last"), [("Max", 0), ("Max", 1), ("Min", 0), ("Min", 1)])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_arg_extremes_with_ties_infinities_and_nan(model, op, last, axis):
    x = RANDOM.choice(np.float32([0, 1, 1, 2, np.inf, -np.inf, np.nan]), (3, 4, 37))
    report = model(f"""g (float[3, 4, 37] x) => (int64[] y) {{
      y = Arg{op} <axis = {axis}, select_last_index = {last}> (x)
    }}""").check(x=x)
    assert "reference_steps" not in report


def test_a_loop_without_a_first_condition_still_ends_by_its_body(model):
    model("""g (float x) => (float y) <int64 n = {9}, int64 two = {2}> {
      y = Loop (n, , x) <body = b (int64 i, bool c, float v) => (bool d, float u) {
        u = Add(v, v)
        d = Less(i, two)
      }>
    }""").check(x=np.float32(1), expected=[np.float32(8)])


def test_the_parts_of_a_float16_gemm_do_not_overflow(model):
    a = np.full((1, 8), 128, np.float16)
    model("""g (float16[1, 8] a) => (float16[] y) {
      y = Gemm <alpha = 0.0009765625, transB = 1> (a, a)
    }""").check(a=a, expected=[np.float16([[128]])])


@pytest.mark.parametrize("cap", [0.0, 2.0])
@pytest.mark.parametrize("shown", [None, 0, 1, 2, 3])
@pytest.mark.parametrize("hides", ["bool mask", "float mask", "lengths"])
def test_attention_caps_then_masks_and_zeroes_a_query_that_sees_nothing(model, cap, shown, hides):
    q, k, v = floats(2, 2, 3, 4), floats(2, 2, 5, 4), floats(2, 2, 5, 4)
    if hides == "lengths":
        m, port, rest = ints(2, 4), "int64[2]", ", , , m"
        seen = np.stack([np.tri(3, 5, length - 3, bool) for length in m])[:, None]
    else:
        m, port, rest = np.array([0, 1, 0, 1, 1], bool), "bool[5]", "m"
        seen = m & np.tri(3, 5, dtype=bool)
        if hides == "float mask":
            m, port = np.where(m, 0, -np.inf).astype(np.float32), "float[5]"
    q[1, 1, 2, 0] = np.nan
    raw = q @ k.swapaxes(2, 3) / 2
    capped = cap * np.tanh(raw / cap) if cap else raw
    masked = np.where(seen, capped, -np.inf)
    powers = np.exp(masked)
    weights = powers / np.where(seen.any(-1, keepdims=True), powers.sum(-1, keepdims=True), 1)
    if hides == "float mask":
        masked += np.where(np.tri(3, 5, dtype=bool) & np.isnan(raw), np.float32(np.nan), 0)
    scores = [] if shown is None else [[raw, capped, masked, weights][shown]]
    text = f"""g (float[2, 2, 3, 4] q, float[2, 2, 5, 4] k, float[2, 2, 5, 4] v, {port} m)
      => (float[2, 2, 3, 4] y {", float[2, 2, 3, 5] s" * len(scores)}) {{
      y {", , , s" * len(scores)} = Attention
        <is_causal = 1, softcap = {cap}, qk_matmul_output_mode = {shown or 0}> (q, k, v, {rest})
    }}"""
    model(text, opset=24).check(expected=[weights @ v, *scores], q=q, k=k, v=v, m=m)


@pytest.mark.parametrize("left, right", [(1, -1), (-1, 1), (0, 0), (2**62, 2**62)])
@pytest.mark.parametrize("lengths", [None, ints(2, 5)])
def test_attention_keeps_to_its_window(model, left, right, lengths):
    q, k, v = floats(2, 1, 3, 4), floats(2, 1, 5, 4), floats(2, 1, 5, 4)
    ahead, filled, more = np.arange(5) - np.arange(3)[:, None], True, {}
    if lengths is not None:
        ends, more = lengths.reshape(2, 1, 1, 1), {"n": lengths}
        ahead, filled = ahead - (ends - 3), np.arange(5) < ends
    seen = filled & ((left < 0) | (-ahead <= left)) & ((right < 0) | (ahead <= right))
    powers = np.exp(q @ k.swapaxes(2, 3) / 2) * seen
    text = f"""g (float[2, 1, 3, 4] q, float[2, 1, 5, 4] k, float[2, 1, 5, 4] v
                  {", int64[2] n" * len(more)}) => (float[2, 1, 3, 4] y) {{
      y = Attention <left_window_size = {left}, right_window_size = {right}>
        (q, k, v {", , , , n" * len(more)})
    }}"""
    expected = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-30) @ v
    model(text, opset=25).check(expected=[expected], q=q, k=k, v=v, **more)


@pytest.mark.parametrize("pads", ["-4, 3", "3, -4"])
def test_a_pad_may_crop_more_than_there_is(model, pads):
    model(f"""g (float[3] x) => (float[2] y) <int64[2] pads = {{{pads}}}, float fill = {{7}}> {{
      y = Pad(x, pads, fill)
    }}""").check(expected=[np.full(2, 7, np.float32)], x=floats(3))


@pytest.mark.parametrize(
    "node",
    [
        "LRN <size = 3> (x)",
        "MeanVarianceNormalization(x)",
        "Mean(x, x, x)",
        "Celu <alpha = 0.1> (x)",
    ],
)
def test_the_parts_of_a_float16_op_do_not_overflow(model, node):
    x = RANDOM.uniform(3e4, 5e4, (3, 3, 2, 2)).astype(np.float16)
    text = "g ({0}[3, 3, 2, 2] x) => ({0}[3, 3, 2, 2] y) {{ y = {1} }}"
    wide = model(text.format("float", node)).proto
    (y,) = onnx.reference.ReferenceEvaluator(wide).run(None, {"x": x.astype(np.float32)})
    model(text.format("float16", node)).check(expected=[y.astype(np.float16)], tolerance=1e-3, x=x)


def test_an_output_of_narrow_elements_lends_its_bytes_to_no_wider_ones(model):
    model("""
    g (float[4] x, bool[28] b) => (bool[32] y) {
      wide = Softmax(x)
      below = Less(x, wide)
      y = Concat <axis = 0> (b, below)
    }""").check(x=np.array([-1, 2, 3, -4], np.float32), b=floats(28) > 0)


def test_thousands_of_interleaved_tiles_are_verified(model):
    """The least budget cuts this into single pixels. A cubic verifier would time out."""
    gated = model("""
    g (float[1, 24, 82, 64] x) => (float[1, 8, 82, 64] y) <int64[4] shape = {8, 24, 3, 3}> {
      w = ConstantOfShape(shape)
      c = Conv <pads = [1, 1, 1, 1]> (x, w)
      mean = GlobalAveragePool(c)
      y = Mul(c, mean)
    }""")
    refusal = gated.call("plan", "--threads=1", "--budget=1").stderr
    least = refusal.partition("would do is ")[2].split()[0]
    assert gated.report("plan", "--threads=1", f"--budget={least}")["steps"] > 2000


@pytest.mark.parametrize("rank", [2, 3])
def test_a_max_pool_tells_minus_infinity_from_the_lowest_float(model, rank):
    x = np.full([2, 3] + [5] * rank, -np.inf, np.float32)
    x[RANDOM.random(x.shape) < 0.1] = np.finfo(np.float32).min
    padded = np.pad(x, [(0, 0)] * 2 + [(1, 0)] * rank, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, [2] * rank, tuple(range(2, x.ndim)))
    model(f"""g (float{list(x.shape)} x) => (float{list(x.shape)} y) {{
      y = MaxPool <kernel_shape = {[2] * rank}, pads = {[1] * rank + [0] * rank}> (x)
    }}""").check(expected=[windows.max(tuple(range(-rank, 0)))], x=x)


def test_steps_on_the_reference_kernels_are_reported(model):
    sums = model("g (double[3] x) => (double[] y) <int64 a = {0}> { y = CumSum(x, a) }")
    assert sums.report("plan")["reference_steps"] == {"CumSum": 1}


def test_a_mixed_plan_takes_no_bounds_and_reports_the_weights_of_every_stage(model):
    late = model("""g (float[N] x, int64[1] shape) => (float[] y) <float[3] w = {1, 2, 3}> {
      r = Reshape(x, shape)
      y = Mul(r, w)
    }""")
    assert "'r' depends on data" in late.error("plan", "--max-dim=N=3")
    assert late.check(x=floats(3), shape=ints(3))["weight_bytes"] == 12


def test_a_saved_plan_says_when_other_shapes_are_planned(model):
    scores = model(SCORES)
    scores.report("plan", "--dim=B=1", "--dim=N=4", f"-o{scores.path}.binpb")
    scores.path = f"{scores.path}.binpb"
    assert not scores.check(x=floats(1, 4, 8))["planned_again"]
    assert scores.check(x=floats(1, 5, 8))["planned_again"]


def test_old_opsets_keep_their_meaning(model):
    x = floats(2, 3, 4)
    powers = np.exp(np.pad(x.clip(-1, None), [(0, 0), (0, 0), (1, 0)], constant_values=2))
    softmax = powers / powers.sum((1, 2), keepdims=True)
    model(
        """g (float[2, 3, 4] x) => (float[] y) <float[3] scales = {1, 2, 1}> {
          c = Clip <min = -1.0> (x)
          p = Pad <pads = [0, 0, 1, 0, 0, 0], value = 2.0> (c)
          s = Softmax(p)
          y = Resize(s, scales)
        }""",
        opset=10,
    ).check(x=x, expected=[softmax.repeat(2, 1)])


def test_float16_products_are_computed_in_float32(model):
    a, b = floats(8, 300).astype(np.float16), floats(300, 5).astype(np.float16)
    product = (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float16)
    half = model(
        "g (float16[8, 300] a, float16[300, 5] b) => (float16[8, 5] y) { y = MatMul(a, b) }"
    )
    half.check(a=a, b=b, expected=[product], tolerance=1e-3)


def test_every_float16_is_widened_and_rounded_as_numpy_does(model):
    x = np.arange(2**16 + 3).astype(np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        square = x.astype(np.float32) ** 2
        expected = [(square + x).astype(np.float16), square > x]
    model("""g (float16[N] x) => (float16[N] y, bool[N] more) {
      square = Mul(x, x)
      y = Add(square, x)
      more = Greater(square, x)
    }""").check(x=x, expected=expected, tolerance=0)


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
@pytest.mark.parametrize("index", [3, -4])
def test_indices_from_data_are_checked(model, op, index):
    gather = model(f"g (float[3] x, int64[1] i) => (float[] y) {{ [pick] y = {op}(x, i) }}")
    error = gather.error("run", x=floats(3), i=ints(index))
    assert f"node 'pick' ({op}): the index {index} is out of range for an axis of 3" in error


def test_folding_does_not_grow_the_model(model):
    mask = model("""
    g (float[2048, 2048] x) => (float[] y) <int64[2] shape = {2048, 2048}, float two = {2}> {
      full = Expand(two, shape)
      mask = Trilu(full)
      y = Add(x, mask)
    }""")
    assert mask.report("plan")["weight_bytes"] < 100


SCORES = """
g (float[B, N, 8] x) => (float[B, N, 8] y) {
  t = Transpose <perm = [0, 2, 1]> (x)
  s = MatMul(x, t)
  p = Softmax(s)
  y = MatMul(p, x)
}"""


@pytest.mark.parametrize("padding", ["", "a", "aa", "aaa"])
@pytest.mark.parametrize("shape", [(150, 150), (300, 70), (1, 17000), (17000, 1)])
def test_weights_are_packed_from_the_file_at_any_alignment_either_way_round(model, shape, padding):
    made = model("""g (float[M, K] x, float[M, N] z) => (float[?, ?] y, float[?, ?] flipped) {
        y = MatMul(x, w)
        flipped = Gemm<transB = 1>(z, w)
    }""")
    weights = onnx.numpy_helper.from_array(floats(*shape) / max(shape) ** 0.5, "w")
    made.proto.graph.initializer.append(weights)
    made.proto.producer_name = padding
    onnx.save(made.proto, made.path)
    made.check("--threads=3", x=floats(21, shape[0]), z=floats(21, shape[1]))


def test_arithmetic_on_shapes_is_shared_only_where_it_is_equal(model):
    made = model("""g (float[2, 3] x, float[3, 2] y) => (int64[?] a, int64[?] b, float[?] c) {
        one = Constant<value = int64[1] {1}>()
        again = Constant<value = int64[1] {1}>()
        scalar = Constant<value = int64 {1}>()
        xs = Shape(x)
        ys = Shape(y)
        tail = Shape<start = 1>(x)
        p = Gather(xs, one)
        q = Gather(xs, again)
        r = Gather(ys, again)
        a = Concat<axis = 0>(p, q, r, tail)
        b = Concat<axis = 0>(p, q, r, tail)
        last = Gather(xs, scalar)
        counted = Range(scalar, last, scalar)
        c = Cast<to = 1>(counted)
    }""")
    made.check(x=floats(2, 3), y=floats(3, 2))


@pytest.mark.parametrize("dtype", ["float", "int64"])
def test_a_range_too_large_to_fold_runs_on_a_tuned_kernel(model, dtype):
    made = model(f"""g () => ({dtype}[?] y)
        <{dtype} start = {{7}}, {dtype} limit = {{-1200000}}, {dtype} delta = {{-3}}> {{
        y = Range(start, limit, delta)
    }}""")
    nodes = made.check("--profile")["profile"]["nodes"]
    assert [node["kernel"] for node in nodes] == ["cpu/range"]


def test_a_long_chain_of_reshaped_constants_needs_no_deep_stack(model):
    links = "".join(f"s{i + 1} = Identity(s{i})\n" for i in range(20_000))
    made = model(f"""g (float[6] x) => (float[?, ?] y) <int64[2] s0 = {{2, 3}}> {{
        {links} y = Reshape(x, s20000)
    }}""")
    small_stack = ["sh", "-c", 'ulimit -s 400 && exec "$@"', "sh", os.environ["MEMFIT"]]
    subprocess.run([*small_stack, "plan", made.path], check=True, capture_output=True)


@pytest.mark.parametrize(
    "window",
    [
        "kernel_shape = [3, 3], pads = [1, 2, 2, 0]",
        "kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1",
        "kernel_shape = [2, 3], strides = [1, 3], dilations = [2, 2]",
    ],
)
def test_a_max_pool_of_wide_planes_keeps_their_layout(model, window):
    made = model(f"g (float[2, 3, 7, 37] x) => (float[] y) {{ y = MaxPool<{window}>(x) }}")
    nodes = made.check("--profile", x=floats(2, 3, 7, 37))["profile"]["nodes"]
    assert [node["kernel"] for node in nodes] == ["cpu/pool_planes"]


@pytest.mark.parametrize("op", ["AveragePool", "MaxPool", "Conv"])
@pytest.mark.parametrize("pads", ["0, 2147483647, 0, 0", "0, 0, 0, 2147483647"])
@pytest.mark.parametrize("group", [1, 2])
def test_planning_a_window_takes_no_memory_for_each_pixel(model, op, pads, group):
    rest = f", group = {group}>(x, w)" if op == "Conv" else ">(x)"
    made = model(f"""g (float[1, {group}, 4, 4] x) => (float[] y)
        <float[{group}, 1, 3, 3] w = {{{", ".join("1" * 9 * group)}}}> {{
        y = {op}<kernel_shape = [3, 3], pads = [{pads}]{rest}
    }}""")
    line = [os.environ["MEMFIT"], "plan", made.path]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0 and used.ru_maxrss < 1 << 20


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("taps, stride, dilation", [(3, 1, 1), (5, 2, 1), (4, 3, 29)])
def test_a_long_line_with_wide_padding(model, taps, stride, dilation, threads):
    """Its pieces repeat in the padding, between the taps' edges, and inside."""
    made = model(f"""g (float[1, 96, 3001] x) => (float[] y) {{
        y = Conv<group = 96, pads = [131, 117], strides = [{stride}],
                 dilations = [{dilation}]>(x, w)
    }}""")
    made.proto.graph.initializer.append(onnx.numpy_helper.from_array(floats(96, 1, taps), "w"))
    onnx.save(made.proto, made.path)
    made.check(f"--threads={threads}", x=floats(1, 96, 3001))


@pytest.mark.parametrize("goal", ["speed", "memory"])
def test_tiling_does_not_multiply_the_operands_of_a_wide_node(model, goal):
    made = model(f"""g ({", ".join(f"float[64, 64] x{i}" for i in range(2000))}) => (float[] y) {{
        {" ".join(f"r{i} = Relu(x{i})" for i in range(2000))}
        y = Concat<axis = 1>({", ".join(f"r{i}" for i in range(2000))})
    }}""")
    made.convert("plan", "plan.json", f"--goal={goal}")
    assert made.path.read_text().count('"Slice"') < 5 * 2000


@pytest.mark.parametrize("size", [4, 7, 8, 9, 10, 2**40])
def test_the_window_of_an_lrn_may_be_wider_than_the_channels(model, size):
    x = floats(2, 4, 3).astype(np.float64)
    windows = [x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(4)]
    sums = np.stack([(window**2).sum(1) for window in windows], 1)
    model(f"""g (double[2, 4, 3] x) => (double[] y) {{
        y = LRN<size = {size}, alpha = {size}.0>(x)
    }}""").check(expected=[x / (1 + sums) ** 0.75], x=x)


def test_lrn_of_no_channels(model):
    x = floats(2, 0, 3)
    model("g (float[2, 0, 3] x) => (float[] y) { y = LRN<size = 9>(x) }").check(expected=[x], x=x)


def test_softmax_overwrites_its_scores(model):
    report = model(SCORES).check("--threads=1", x=floats(1, 512, 8), tolerance=1e-4)
    assert report["arena_bytes"] < 1.5 * 512 * 512 * 4


@pytest.mark.parametrize("bounds", [(2, 9), (3, 70)])
def test_one_figure_holds_for_every_shape_below_the_bounds(model, bounds):
    scores = model(SCORES)
    flags = [f"--max-dim=B={bounds[0]}", f"--max-dim=N={bounds[1]}"]
    ceiling = scores.report("plan", *flags)["max_working_bytes"]
    for batch, length in [bounds, (1, 1), (2, bounds[1] - 2), (1, 7)]:
        assert scores.check(*flags, x=floats(batch, length, 8))["working_bytes"] <= ceiling
    assert "above its bound" in scores.error("run", *flags, x=floats(1, bounds[1] + 1, 8))


def test_the_decode_example_keeps_a_growing_cache(model):
    """The next token is the sum of all so far, modulo 7."""
    summing = model("""
    g (int64[1, N] tokens, int64[1, P] past) => (int64[1, 1] next, int64[] all) <int64 m = {7}> {
      all = Concat <axis = 1> (past, tokens)
      sum = ReduceSum(all)
      next = Mod(sum, m)
    }""")
    printed = subprocess.check_output(
        ["examples/decode/decode", summing.path, "20", "2", "3"], text=True
    )
    assert printed.split() == [str(5 * 2**step % 7) for step in range(20)]
