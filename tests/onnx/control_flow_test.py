"""Tests branches and loops that depend on data, and Scan, through the memfit program."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

RANDOM = np.random.default_rng(19)
MODES = [["--memory=static"], ["--memory=dynamic"], ["--memory=no-reuse"], ["--check"]]
YES, NO = np.array(True), np.array(False)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def with_constants(made, **constants):
    for name, array in constants.items():
        made.proto.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(made.proto, made.path)
    return made


def branches(model, then, otherwise):
    """An If on the input c, whose branches make p and q of the input x."""
    return model(f"""g (bool c, float[?, ?] x) => (float[] y) {{
      y = If (c) <then_branch = t () => (float[] p) {{ {then} }},
                  else_branch = e () => (float[] q) {{ {otherwise} }}>
    }}""")


W = floats(64, 64) / 8
TWO_LAYERS = "a = MatMul(x, w) b = Tanh(a) p = MatMul(b, w)"
NEGATED = "d = MatMul(x, w) n = Neg(d) q = MatMul(n, w)"
ROWS = ("--dim=x:0=32", "--dim=x:1=64")


@pytest.mark.parametrize("flags", MODES)
def test_an_if_on_data_holds_what_its_plan_says(model, flags):
    made, x = with_constants(branches(model, TWO_LAYERS, NEGATED), w=W), floats(32, 64)
    plan = made.report("plan", *ROWS, *[flag for flag in flags if flag != "--check"])
    assert plan["sub_plans"] == 2 and "dynamic_values" not in plan
    for c, y in (YES, np.tanh(x @ W) @ W), (NO, -(x @ W) @ W):
        run = made.check(*flags, "--repeat=2", c=c, x=x, expected=[y])
        assert run["working_bytes"] == plan["working_bytes"]


def test_branches_share_their_bytes_and_their_weights(model):
    both = with_constants(branches(model, TWO_LAYERS, NEGATED), w=W).report("plan", *ROWS)
    one = with_constants(branches(model, TWO_LAYERS, "q = Neg(x)"), w=W).report("plan", *ROWS)
    assert 32 * 64 * 4 <= one["arena_bytes"] == both["arena_bytes"]
    assert W.nbytes <= both["weight_bytes"] < 2 * W.nbytes


def test_a_budget_covers_the_branches(model):
    made, x = with_constants(branches(model, TWO_LAYERS, NEGATED), w=W), floats(32, 64)
    budget = made.report("plan", *ROWS)["working_bytes"]
    run = made.check(f"--budget={budget}", c=NO, x=x, expected=[-(x @ W) @ W])
    assert run["working_bytes"] <= budget
    assert made.call("plan", *ROWS, f"--budget={x.nbytes}").returncode == 3


def test_an_ill_shaped_branch_fails_only_if_it_is_taken(model):
    made, x = with_constants(branches(model, "p = Neg(x)", NEGATED), w=W), floats(2, 3)
    assert made.check(c=YES, x=x, expected=[-x])["memory_mode"] == "static"
    error = made.error("run", c=NO, x=x)
    assert "else_branch" in error and "MatMul" in error
    made = with_constants(branches(model, TWO_LAYERS, NEGATED), w=W)
    assert "then_branch" in made.error("plan", "--dim=x:0=2", "--dim=x:1=3")


def test_a_constant_that_cannot_be_folded_fails_only_its_branch(model):
    made = branches(model, "p = Neg(x)", "row = Gather(w, far) q = Add(x, row)")
    made, x = with_constants(made, w=W, far=np.int64(64)), floats(2, 64)
    made.check(c=YES, x=x, expected=[-x])
    assert "else_branch" in made.error("run", c=NO, x=x)


@pytest.mark.parametrize(
    "otherwise", ["q = Transpose(x)", "i = NonZero(x) t = Transpose(i) q = GatherND(x, t)"]
)
def test_branches_of_other_shapes_are_in_the_figures(model, otherwise):
    made, x = branches(model, "p = Neg(x)", otherwise), floats(2, 3)
    plan = made.report("plan", "--dim=x:0=2", "--dim=x:1=3")
    assert plan["memory_mode"] == "static"
    for c, y in (YES, -x), (NO, x.ravel() if "NonZero" in otherwise else x.T):
        assert made.check(c=c, x=x, expected=[y])["working_bytes"] <= plan["working_bytes"]


def test_the_profile_and_the_slow_steps_include_the_branches(model):
    made = branches(
        model, "d = Cast <to = 11> (x) m = MatMul(d, d) p = Cast <to = 1> (m)", "q = Neg(x)"
    )
    x = floats(3, 3)
    run = made.check("--profile", c=YES, x=x, expected=[x @ x])
    assert run["reference_steps"]["MatMul"] == 1
    kernels = [each["kernel"] for each in run["profile"]["kernels"]]
    assert "reference/MatMul" in kernels and "control/branch" not in kernels


# Doubles x until its sum reaches the limit. An inner If swaps the other two values in odd trips.
WHILE = """
g (float[3] x, float[2] a, float[2] b, float limit, int64 most) => (float[] y, float[] c, float[] d)
<bool go = {1}, int64 two = {2}> {
  y, c, d = Loop (most, go, x, a, b) <
      body = body (int64 i, bool on, float[3] v, float[2] s, float[2] t)
          => (bool more, float[3] u, float[2] e, float[2] f) {
    u = Add(v, v)
    total = ReduceSum <keepdims = 0> (u)
    more = Less(total, limit)
    rest = Mod(i, two)
    odd = Cast <to = 9> (rest)
    e, f = If (odd) <
      then_branch = swap () => (float[] k, float[] l) { k = Identity(t) l = Identity(s) },
      else_branch = keep () => (float[] m, float[] n) { m = Identity(s) n = Identity(t) }>
  }>
}"""


def check_while(made, most, trips, *flags):
    x, a, b = np.float32([1, 2, 3]), floats(2), floats(2)
    expected = [x * 2**trips, *((b, a) if trips // 2 % 2 else (a, b))]
    inputs = dict(x=x, a=a, b=b, limit=np.float32(100), most=np.int64(most))
    return made.check(*flags, expected=expected, **inputs)


@pytest.mark.parametrize("flags", MODES)
@pytest.mark.parametrize(("most", "trips"), [(-1, 0), (1, 1), (2, 2), (3, 3), (2**63 - 1, 5)])
def test_a_while_loop_ends_on_what_it_computes(model, most, trips, flags):
    run = check_while(model(WHILE), most, trips, *flags)
    assert run["sub_plans"] == 3 and "dynamic_values" not in run


@pytest.mark.parametrize("encoding", ["binpb", "txtpb", "json"])
def test_sub_plans_are_saved_and_verified(model, encoding):
    made = model(WHILE)
    plan = made.report("plan")
    made.convert("plan", f"plan.{encoding}")
    made.convert("convert", "again.binpb")
    verified = made.report("verify")
    for key in "working_bytes", "weight_bytes", "sub_plans":
        assert verified[key] == plan[key]
    assert not check_while(made, 9, 5)["planned_again"]


def test_the_verifier_looks_into_sub_plans(model):
    made = with_constants(branches(model, TWO_LAYERS, NEGATED), w=W)
    made.convert("plan", "plan.txtpb", *ROWS)
    before, _, after = made.path.read_text().rpartition("arena_bytes: [")
    made.path.write_text(before + "arena_bytes: [9" + after)
    assert "cannot hold a sub-plan's arena" in made.error("verify")


def test_a_carried_value_may_grow_until_the_data_ends_the_loop(model):
    run = model("""g (float[1] x) => (float[] y) <bool go = {1}, float five = {5}> {
      y = Loop (, go, x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] u) {
        u = Concat <axis = 0> (v, x)
        total = ReduceSum <keepdims = 0> (u)
        d = Less(total, five)
      }>
    }""").check(x=np.float32([1]), expected=[np.ones(5, np.float32)])
    assert run["memory_mode"] == "mixed"


def test_the_scan_output_of_a_while_loop_may_be_long(model):
    model("""g (float x) => (float[] y, float[] all) <bool go = {1}, float end = {1000}> {
      y, all = Loop (, go, x) <body = b (int64 i, bool c, float v) => (bool d, float u, float s) {
        u = Add(v, x)
        s = Identity(v)
        d = Less(u, end)
      }>
    }""").check(x=np.float32(1), expected=[np.float32(1000), np.arange(1, 1000, dtype=np.float32)])


def test_a_long_loop_is_not_unrolled_and_does_not_round(model):
    run = model("""g (float16 x) => (float16[] y) <int64 n = {5000}> {
      y = Loop (n, , x) <body = b (int64 i, bool c, float16 v) => (bool d, float16 u) {
        u = Add(v, x)
        d = Identity(c)
      }>
    }""").check(x=np.float16(1), expected=[np.float16(5000)])
    assert run["memory_mode"] == "static" and run["steps"] < 9


SUMS = """body = b (float[] sum, float[] a, float[] b) => (float[] next, float[] shown) {
  product = Mul(a, b)
  next = Add(sum, product)
  shown = Neg(next)
}"""


@pytest.mark.parametrize("length", [0, 1, 5, 300])
@pytest.mark.parametrize("backwards", [0, 1])
def test_scan_along_any_axes_in_either_direction(nodes, length, backwards):
    s, x, z = floats(2, 3), floats(2, length, 3), floats(2, 3, length)
    made = nodes(
        f"""last, y = Scan <num_scan_inputs = 2, scan_input_axes = [1, -1],
          scan_input_directions = [0, {backwards}], scan_output_axes = [1],
          scan_output_directions = [{backwards}], {SUMS}> (s, x, z)""",
        "s x z",
    )
    step = -1 if backwards else 1
    sums = s[:, None] + np.cumsum(x * z.swapaxes(1, 2)[:, ::step], axis=1)
    run = made.check(s=s, x=x, z=z, expected=[-sums[:, ::step]], tolerance=1e-4)
    assert run["memory_mode"] == "static" and ("sub_plans" in run) == (length == 300)


@pytest.mark.parametrize(("batch", "length"), [(2, 3), (130, 130)])
def test_scan_of_opset_8_has_a_batch_axis(nodes, batch, length):
    s, x, z = floats(batch, 2), floats(batch, length, 2), floats(batch, length, 2)
    text = f'last, y = Scan <num_scan_inputs = 2, directions = [1, 0], {SUMS}> ("", s, x, z)'
    sums = s[:, None] + np.cumsum(x[:, ::-1] * z, axis=1)
    nodes(text, "s x z", opset=8).check(s=s, x=x, z=z, expected=[-sums], tolerance=1e-4)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ("num_scan_inputs = 4", "cannot scan 4"),
        ("num_scan_inputs = 2, scan_input_axes = [0]", "axes or directions for 1"),
        ("num_scan_inputs = 2, scan_input_axes = [0, 1]", "axes of 3 and of 2"),
        ("num_scan_inputs = 2, scan_input_axes = [0, 2]", "scan input 1"),
        ("num_scan_inputs = 2, scan_output_directions = [2]", "no direction 2"),
    ],
)
def test_a_wrong_scan_is_refused(nodes, attributes, words):
    made = nodes(f"last, y = Scan <{attributes}, {SUMS}> (s, x, x)", "s x")
    assert words in made.error("run", s=floats(2), x=floats(3, 2))
