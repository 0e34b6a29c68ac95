"""Tests that bad files, bad flags and oversized inputs give one message and write nothing."""

import os
import re
import resource
import shlex
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper
from program import (
    ENCODINGS,
    GRAPH,
    assert_close,
    feed,
    floats,
    in_scratch_folder,  # noqa: F401
    memfit,
    refusal,
    report,
    run,
    save_identity,
    save_network,
)

# Flags.


@pytest.mark.parametrize(
    "words",
    [
        "",
        "fly graph.txtpb",
        "run",
        "run graph.txtpb graph.txtpb",
        "run graph.txtpb --fast",
        "run graph.txtpb --repeat 0",
        "run graph.txtpb --threads 0",
        "run graph.txtpb --threads many",
        "run graph.txtpb --memory some",
        "run graph.txtpb --device abacus",
        "run graph.txtpb --device cuda:-1",
        "plan graph.txtpb --dim rows",
        "plan graph.txtpb --dim rows=-1",
        "plan graph.txtpb --dim rows=1 --dim rows=2",
        "plan graph.txtpb --dim =1",
        "plan graph.txtpb -o /dev/stdout --json",
        "plan graph.txtpb -o - --json",
        "plan graph.txtpb -o - --report -",
        "run graph.txtpb --output-dir -",
        "run graph.txtpb --arena-file -",
        "plan graph.txtpb -o ''",
        "plan graph.txtpb --report ''",
        "run graph.txtpb --output-dir ''",
        "run graph.txtpb --threads 0x2",
        "run graph.txtpb --profile --device cuda",
        "pack table.csv --effort nan",
        "verify ''",
        "convert graph.txtpb",
    ],
)
def test_wrong_usage(words):
    assert "--help" in refusal(*shlex.split(words), status=2)


def test_a_wrong_command_is_named():
    assert "'fly' is not a command" in refusal("fly", "graph.txtpb", status=2)


@pytest.mark.parametrize("folder", ["graph.txtpb", "graph.txtpb/", "graph.txtpb/a/b", "dangling"])
def test_a_folder_that_cannot_be_made_is_refused_before_the_graph_is_read(folder):
    Path("dangling").symlink_to("nowhere")
    assert refusal("run", "absent.onnx", "--output-dir", folder).startswith(f"memfit: {folder}: ")


@pytest.mark.parametrize("trace", ["other/trace.json", "a/b/c/trace.json", "a", "./a/b"])
def test_a_file_may_go_only_into_the_folders_that_will_be_made(trace):
    flags = ["--output-dir", "a/b/", "--trace"]
    assert refusal("run", "absent.onnx", *flags, trace).startswith(f"memfit: {trace}: ")
    assert refusal("run", "absent.onnx", *flags, "./a/trace.json").startswith("memfit: absent.onnx")


def test_counts_are_decimal():
    assert "median of 10," in memfit("run", "graph.txtpb", "--repeat", "010").stdout


# Graphs.


@pytest.mark.parametrize("extension", [*ENCODINGS, "onnx"])
def test_files_that_are_not_graphs(extension):
    save_network()
    for encoding in ENCODINGS:
        report("convert", "model.onnx", "-o", f"model.{encoding}")
    whole, bad = Path(f"model.{extension}").read_bytes(), Path(f"bad.{extension}")
    assert f"{bad}: No such file" in refusal("run", bad)
    for contents in [b"", whole[: len(whole) // 2], b"<html>Not found</html>", bytes(range(256))]:
        bad.write_bytes(contents)
        assert f"{bad}: " in refusal("convert", bad, "-o", "out.binpb")
    bad.unlink()
    bad.mkdir()
    assert f"{bad}: " in refusal("plan", bad)


def test_a_damaged_name_in_a_binary_graph_gives_one_message():
    report("convert", "graph.txtpb", "-o", "graph.binpb")
    Path("graph.binpb").write_bytes(Path("graph.binpb").read_bytes().replace(b"Mul", b"M\xffl"))
    assert "graph.binpb: " in refusal("plan", "graph.binpb")


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("format_version: 1", "format_version: 99", "format_version is 99"),
        ("format_version: 1", "", "no format_version"),
        ("constants", "constans", "line 6"),
        ("[1, -2, 0.5]", "[1, -2]", "constant 'w'"),
        ('["p", "w"]', '["p", "typo"]', "'typo'"),
        ('["p", "w"]', '["r", "w"]', "cycle"),
        ('outputs: "r"', 'outputs: "p"', "'p'"),
        ("{ extent: 3 }", "{ extent: 4 }", "[2,4] and [3] do not broadcast"),
        ("{ extent: 3 }", "{ extent: -3 }", "-3"),
        ('outputs { name: "y" }', "", "no outputs"),
        ('name: "y" }', 'name: "y" } outputs { name: "y" value: "p" }', "outputs are called 'y'"),
        ("constants", 'values { name: "typo" } constants', "'typo' is declared, but"),
        ("constants", 'values { name: "w" type { dtype: INT8 } } constants', "declared as int8"),
        ('"Mul"', '" Mul"', "unsupported operator: ' Mul'"),
        ("0.5]", "1e39]", "1e+39 does not fit in float32"),
        ('["p", "w"]', r'["p", "a\nb\033[1m"]', r"'a\nb\x1b[1m'"),
        ("reals: [1, -2, 0.5]", 'side_file { path: "" }', "side file: the name of a file is empty"),
        ("reals: [1, -2, 0.5]", r'side_file { path: "graph.txtpb\0x" }', "after a NUL"),
    ],
)
def test_mistakes_in_a_graph_are_named(old, new, words):
    Path("bad.txtpb").write_text(GRAPH.replace(old, new))
    message = refusal("plan", "bad.txtpb", "--dim", "rows=2", "-o", "plan.binpb")
    assert "bad.txtpb: " in message and words in message


def test_a_binary_graph_with_a_field_that_does_not_exist():
    report("convert", "graph.txtpb", "-o", "graph.binpb")
    whole = Path("graph.binpb").read_bytes()
    Path("graph.binpb").write_bytes(whole.replace(b"\x22\x01y", b"\x7a\x01y"))
    assert "a Node has no such field as number 15" in refusal("plan", "graph.binpb")


@pytest.mark.parametrize("encoding", ["txtpb", "json"])
def test_utf16_is_named(encoding):
    report("convert", "graph.txtpb", "-o", f"wide.{encoding}")
    wide = Path(f"wide.{encoding}")
    wide.write_text(wide.read_text(), "utf-16")
    assert "if it is UTF-16, save it as UTF-8" in refusal("plan", wide)


def test_a_long_message_keeps_its_ends():
    Path("bad.txtpb").write_text(GRAPH.replace('["p", "w"]', f'["p", "{"é" * 99_999}"]'))
    message = refusal("plan", "bad.txtpb")
    assert len(message) < 5000 and "\ufffd" not in message
    assert "bad.txtpb: " in message and "is not an input" in message


# ONNX.

IMPORTS = 'opset_import: ["" : 21, "local" : 1]'


def parse(graph, *functions):
    text = f"<ir_version: 10, {IMPORTS}> {graph}"
    return onnx.parser.parse_model(f'\n<domain: "local", {IMPORTS}> '.join([text, *functions]))


def save(model):
    Path("model.onnx").write_bytes(model.SerializeToString())
    return "model.onnx"


def alpha(model):
    return model.graph.node[0].attribute[0]


def weights(model):
    return model.graph.initializer[0]


def repeat_weights(model):
    model.graph.initializer.append(weights(model))
    return model.graph.initializer[-1]


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda m: m.graph.input.append(m.graph.input[0]), "'x' is assigned twice"),
        (lambda m: m.graph.input[0].ClearField("type"), "input 'x': it has no type"),
        (lambda m: repeat_weights(m).int32_data.reverse(), "'w' is given twice"),
        (lambda m: repeat_weights(m).dims.append(1), "'w' is given twice"),
        (lambda m: setattr(repeat_weights(m), "data_type", 8), "'w': the element type string"),
        (lambda m: weights(m).int32_data.__setitem__(0, -129), "-129 does not fit in int8"),
        (lambda m: weights(m).int32_data.pop(), "takes 2 bytes, but 1 are given"),
        (lambda m: weights(m).int32_data.__setitem__(0, 256), "256 does not fit in int8"),
        (lambda m: weights(m).dims.append(-1), "negative extent"),
        (lambda m: weights(m).dims.extend([2**40, 2**40]), "above the limit"),
        (lambda m: setattr(weights(m).segment, "end", 1), "segments"),
        (lambda m: setattr(weights(m), "data_location", 1), "the name of a file is empty"),
        (lambda m: m.graph.node[0].attribute.append(alpha(m)), "'alpha' is given twice"),
        (lambda m: alpha(m).ClearField("type"), "of which kind"),
        (lambda m: setattr(alpha(m), "i", 3), "is FLOAT, but it has a value of the kind INT"),
        (lambda m: setattr(alpha(m), "ref_attr_name", "a"), "outside any function"),
        (lambda m: m.functions.add(domain="local", name="F"), "'local.F' is defined twice"),
        (lambda m: m.ClearField("opset_import"), "the LeakyRelu node that makes 'a': the model"),
    ],
)
def test_what_onnx_forbids_is_named(damage, words):
    model = parse(
        """g (float[2] x) => (float[2] y, int8[2] w) <int8[2] w = {1, 2}> {
          a = LeakyRelu <alpha = 0.5> (x)
          y = local.F(a)
        }""",
        "F (a) => (b) { b = Neg(a) }",
    )
    report("plan", save(model))
    damage(model)
    assert words in refusal("plan", save(model))


def test_of_two_opsets_the_higher_counts():
    model = parse("g (float[2, 3, 4] x) => (float[] y) { y = Softmax(x) }")
    model.opset_import.insert(0, helper.make_opsetid("ai.onnx", 9))
    assert_close([run(save(model), x=floats(2, 3, 4))[0].sum(2)], [np.ones((2, 3), "f4")])


def test_a_side_file_cannot_lead_out_of_the_folder():
    Path("folder").mkdir()
    Path("secret").write_bytes(bytes(12))
    Path("folder/link").symlink_to("../secret")
    Path("folder/up").symlink_to("..")
    for path in ["../secret", Path("secret").absolute(), "link", "up/secret"]:
        text = GRAPH.replace("reals: [1, -2, 0.5]", f'side_file {{ path: "{path}" }}')
        Path("folder/graph.txtpb").write_text(text)
        assert "outside the graph's folder" in refusal("run", "folder/graph.txtpb")


# Tensors.


def test_bad_inputs():
    def message(*flags, **arrays):
        return refusal("run", "graph.txtpb", "--output-dir", "out", *feed(**arrays), *flags)

    x, z = floats(2, 3), floats(2, 1)
    assert "no --input for z" in message(x=x)
    assert "inputs: x, z" in message(x=x, z=z, w=z)
    assert "'x' is given twice" in message("--input", "x=z.npy", x=x, z=z)
    assert "float64[2,3], but is declared as float32[rows,3]" in message(x=x.astype("f8"), z=z)
    assert "'rows' is 2" in message(x=x, z=floats(3, 1))
    assert "x.npy: the element type '<c8'" in message(x=x.astype("c8"), z=z)
    assert "absent.npy: No such file" in message("--input", "x=absent.npy", z=z)
    np.savez("both.npz", x=x, z=z)
    assert ".npz archive" in message("--input", "x=both.npz", z=z)
    whole = Path("z.npy").read_bytes()
    for length in [0, 7, 11, 60, len(whole) - 1]:
        Path("cut.npy").write_bytes(whole[:length])
        assert "cut.npy: " in message("--input", "z=cut.npy", x=x)


@pytest.mark.parametrize(
    "old, new, words",
    [
        (b"NUMPY\1", b"NUMPY\4", "its version is 4.0"),
        (b"False", b"false", "damaged at 'false"),
        (b"False", b"'No!'", "neither True nor False"),
        (b"fortran_order", b"fortran_ordre", "no 'fortran_order'"),
        (b"'<f4'", b"'?f4'", "'?f4' is not supported"),
        (b"'<f4'", b"[()] ", "records"),
        (b"(2, 3)", b"(2,,3)", "its shape (2,,3)"),
        (b"(2, 3)", b"(-2,3)", "negative"),
        (b"(2, 3)", b"(2, 2)", "takes 16 bytes, but 24"),
        (b"), }", b"    ", "damaged"),
    ],
)
def test_a_damaged_npy_header_is_named(old, new, words):
    save_identity()
    np.save("x.npy", floats(2, 3))
    Path("x.npy").write_bytes(Path("x.npy").read_bytes().replace(old, new, 1))
    message = refusal("run", "same.txtpb", "--input", "x.npy")
    assert "input 'x': x.npy: " in message and words in message


def test_a_cut_tensor_proto_is_refused():
    save_identity()
    whole = onnx.numpy_helper.from_array(floats(2, 3)).SerializeToString()
    for length in range(len(whole)):
        Path("x.pb").write_bytes(whole[:length])
        assert "x.pb: " in refusal("run", "same.txtpb", "--input", "x.pb")


# Limits.


def capped_refusal(*args):
    """A sanitizer reserves more address space than any cap would leave."""
    sanitized = re.search(b"__[at]san_init", Path(os.environ["MEMFIT"]).read_bytes())
    return refusal(*args, limits=None if sanitized else {resource.RLIMIT_AS: 2 << 30})


def doubling_calls(depth, leaf):
    return parse(
        f"g (float[2] x) => (float[2] y) {{ y = local.F{depth}(x) }}",
        f"F0 (a) => (b) {{ {leaf} }}",
        *(f"F{i + 1} (a) => (b) {{ t = local.F{i}(a) b = local.F{i}(t) }}" for i in range(depth)),
    )


def endless_loop(step):
    return parse(f"""g (float[2] x) => (float[2] y) <bool go = {{1}}> {{
      y = Loop (, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] u) {{
        d = Identity(c)
        {step}
      }}>
    }}""")


def shape_from(extents, nodes):
    """The nodes make `m` of `a`, which is all ones."""
    sizes = f"int64[{len(extents)}] s = {{{', '.join(map(str, extents))}}}"
    return parse(f"""g (float[2] x) => (float[] y) <{sizes}, int64[1] flat = {{-1}}> {{
      a = ConstantOfShape <value = float[1] {{1}}> (s)
      {nodes}
      whole = Cast <to = 7> (m)
      shape = Reshape(whole, flat)
      y = Expand(x, shape)
    }}""")


ONES = ", ".join(["1"] * 50_000)
INLINED, GROWS, WORK = "with its functions inlined", "grows past the limit", "268435456 operations"
SMALL_FILES = {
    "calls": (lambda: doubling_calls(40, "b = Neg(a)"), INLINED),
    "calls with a constant": (
        lambda: doubling_calls(17, f"b = Constant <value = float[50000] {{{ONES}}}> ()"),
        INLINED,
    ),
    "loop": (lambda: endless_loop("u = Neg(v)"), GROWS),
    "loop with a long name": (lambda: endless_loop(f"[{'n' * 99_999}] u = Neg(v)"), GROWS),
    "loop with a long value": (lambda: endless_loop(f"{'n' * 99_999} = Neg(v) u = Neg(v)"), GROWS),
    "parts": (
        lambda: parse("""g (float[3900000] x) => (float[] y) {
          parts = SplitToSequence(x)
          y = ConcatFromSequence <axis = 0> (parts)
        }"""),
        GROWS,
    ),
    "product": (lambda: shape_from([4000, 4000], "p = MatMul(a, a) m = ReduceMin(p)"), WORK),
    "window": (
        lambda: shape_from(
            [1, 1, 2000, 2000], "p = MaxPool <kernel_shape = [999, 999]> (a) m = ReduceMin(p)"
        ),
        WORK,
    ),
    "many values": (
        lambda: shape_from(
            [4000, 4000],
            " ".join(f"n{i} = LeakyRelu <alpha = {i}.0> (a)" for i in range(99))
            + f" p = Sum({', '.join(f'n{i}' for i in range(99))}) m = ReduceMin(p)",
        ),
        WORK,
    ),
    "large value": (lambda: shape_from([10**6, 10**6], "m = ReduceMin(a)"), "256.00 MiB"),
    "long list": (lambda: shape_from([2_000_000], "m = Neg(a)"), "1048576 elements"),
}


@pytest.mark.parametrize("case", SMALL_FILES)
def test_a_small_file_cannot_make_the_loader_work_without_bound(case):
    make, words = SMALL_FILES[case]
    assert words in capped_refusal("plan", save(make()))


@pytest.mark.parametrize(
    "text, words",
    [
        ("".join(f'spaces {{ name: "s{i}" }}' for i in range(257)) + "}", "257 spaces"),
        ('constants { name: "c" dtype: BOOL shape: [' + "1, " * 16 + "1] } }", "the rank 17"),
        ("nodes { attributes { graph {" * 9999, "too deep"),
    ],
    ids=["spaces", "rank", "nesting"],
)
def test_counts_past_the_limits(text, words):
    Path("bad.txtpb").write_text("format_version: 1 graph {" + text)
    assert words in capped_refusal("plan", "bad.txtpb")


def test_a_table_that_is_too_wide():
    Path("wide.csv").write_text("id,lower,upper,size" + ",note" * 1021 + "\na,0,1,8\n")
    assert "wide.csv: line 1: it has 1025 columns" in capped_refusal("pack", "wide.csv")


def test_input_without_an_end():
    assert "/dev/zero: it is above the limit of 1.00 GiB" in capped_refusal("pack", "/dev/zero")


@pytest.mark.parametrize("encoding, most", [("binpb", 31), ("txtpb", 31), ("json", 18)])
def test_no_graph_is_saved_that_is_too_deep_to_read(encoding, most):
    def nested(depth):
        return parse(
            f"g (float[2] x) => (float[2] y) {{ y = local.F{depth}(x) }}",
            "F1 (a) => (b) { c = Constant <value = float[2] {1, 2}> () b = Add(a, c) }",
            *(f"F{i + 1} (a) => (b) {{ b = local.F{i}(a) }}" for i in range(1, depth)),
        )

    report("plan", save(nested(most)), "-o", f"deep.{encoding}")
    assert_close(run(f"deep.{encoding}", x=floats(2)), [floats(2) + np.float32([1, 2])])
    assert f"limit of {most}" in refusal("convert", save(nested(most + 1)), "-o", f"a.{encoding}")
