"""The memfit program, as its users meet it: files in, files and an exit status out."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from program import (
    ENCODINGS,
    GRAPH,
    assert_close,
    assert_same_bits,
    feed,
    floats,
    in_scratch_folder,  # noqa: F401
    memfit,
    node,
    refusal,
    report,
    run,
    save_identity,
    save_network,
    save_onnx,
)

EXAMPLE = Path("examples/resnet18.txtpb").absolute()
MODES = ["auto", "static", "dynamic", "no-reuse"]
MEMORY_KEYS = {"memory_mode", "arena_bytes", "lower_bound_bytes", "working_bytes", "weight_bytes"}

# The commands.


def test_the_example_runs_as_planned_in_every_mode():
    logits = []
    for mode in MODES:
        planned = report("plan", EXAMPLE, "--memory", mode, "--threads", 2)
        ran = report("run", EXAMPLE, "--memory", mode, "--threads", 2, "--output-dir", mode)
        assert {key: ran[key] for key in MEMORY_KEYS} == {key: planned[key] for key in MEMORY_KEYS}
        assert ran["memory_mode"] == ("dynamic" if mode == "dynamic" else "static")
        assert ran["weight_bytes"] > 4 * 11_600_000
        assert ran["load_ms"] > 0 and ran["first_ms"] > 0 and ran["median_ms"] > 0
        file = f"{mode}/logits.npy"
        assert ran["outputs"] == [dict(name="logits", dtype="float32", shape=[1, 1000], file=file)]
        if mode == "static":
            assert 0 < ran["lower_bound_bytes"] <= ran["arena_bytes"] < ran["no_reuse_bytes"] / 2
        logits.append(np.load(file))
    assert np.isfinite(logits[0]).all() and logits[0].std() > 0
    assert_same_bits(logits, [logits[0]] * len(MODES))


@pytest.mark.parametrize("name", ["mix", ""])
def test_plan_lists_a_node_that_runs_in_float_once_however_it_is_tiled(name):
    assert report("plan", EXAMPLE)["dequantized_nodes"] == []
    assert "in float" not in memfit("plan", EXAMPLE).stdout
    nodes = [
        node("QuantizeLinear", "x scale zero", "q"),
        node("DequantizeLinear", "q scale zero", "d"),
        node("Reshape", "d shape", "rows"),
        node("MatMul", "rows wide", "m", name=name),
        node("Tanh", "m", "t"),
        node("MatMul", "t narrow", "y"),
    ]
    constants = dict(scale=np.float32(0.1), zero=np.int8(0), shape=[4096, 16])
    constants |= dict(wide=floats(16, 512), narrow=floats(512, 4))
    save_onnx(nodes, {"x": [64, 64, 16]}, constants=constants)
    whole = report("plan", "model.onnx", "--without", "tiling")
    tiled = report("plan", "model.onnx", "--goal", "memory")
    assert tiled["steps"] > whole["steps"]
    assert tiled["dequantized_nodes"] == whole["dequantized_nodes"] == [name or "m"]
    assert "1 node reads dequantised values: MatMul x1" in memfit("plan", "model.onnx").stdout


def test_run_prints_a_summary_and_says_that_it_made_up_the_inputs():
    result = memfit("run", "graph.txtpb", "--repeat", 3)
    assert result.returncode == 0
    for words in ["arena", "lower bound", "without reuse", "median of 3", "y float32[3,1]"]:
        assert words in result.stdout
    assert "sample data" in result.stderr and "rows=1" in result.stderr


def test_dimensions_come_from_the_inputs_or_from_the_flag():
    x, z = floats(5, 3), floats(5, 1)
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True) * np.float32([1, -2, 0.5]) - z
    assert_close(run("graph.txtpb", x=x, z=z), [expected.T])
    assert report("run", "graph.txtpb", "--dim", "rows=0")["outputs"][0]["shape"] == [3, 0]
    assert "--dim rows=N" in refusal("plan", "graph.txtpb")
    assert "it has rows" in refusal("plan", "graph.txtpb", "--dim", "columns=2")
    assert "'rows' is 4" in refusal("run", "graph.txtpb", "--dim", "rows=4", *feed(x=x, z=z))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_converted_graphs_and_saved_plans_give_the_same_bits(encoding):
    save_network()
    x, graph, plan = floats(2, 3, 7, 6), f"net.{encoding}", f"plan.{encoding}"
    expected = run("model.onnx", x=x)
    report("convert", "model.onnx", "-o", graph)
    Path("model.onnx").unlink()
    assert_same_bits(run(graph, x=x), expected)
    planned = report("plan", graph, "--dim", "batch=2", "-o", plan)
    Path(graph).unlink()
    of_planning = {"passes", "load_as_written_bytes", "plan_ms"}
    saved = {key: value for key, value in planned.items() if key not in of_planning}
    assert report("verify", plan) == saved | {"valid": True}
    report("convert", plan, "-o", "again.binpb")
    for file in [plan, "again.binpb"]:
        assert not report("run", file)["planned_again"]
        assert_same_bits(run(file, x=x), expected)


def test_a_plan_that_does_not_suit_is_made_again_and_says_so():
    report("plan", "graph.txtpb", "--dim", "rows=2", "-o", "plan.binpb")
    result = memfit("run", "plan.binpb", "--memory", "dynamic", "--json")
    assert "planned again" in result.stderr
    assert json.loads(result.stdout)["memory_mode"] == "dynamic"


def test_a_wrong_plan_is_refused():
    report("plan", "graph.txtpb", "--dim", "rows=2", "--memory", "no-reuse", "-o", "plan.json")
    document = json.loads(Path("plan.json").read_text())
    document["plan"]["storages"][0]["references"] += 1
    Path("plan.json").write_text(json.dumps(document))
    for command in ["verify", "run"]:
        assert "plan.json: the plan is wrong: storage 0" in refusal(command, "plan.json")
    assert "this is a graph" in refusal("verify", "graph.txtpb")


def test_an_opaque_graph_is_planned_but_not_run():
    Path("opaque.txtpb").write_text("""
        format_version: 1
        graph {
          nodes { name: "mine" op: "Opaque" outputs: "y" workspaces { bytes: 640 } }
          values { name: "y" type { dtype: UINT8 shape { extent: 10 } } }
          outputs { name: "y" }
        }""")
    planned = report("plan", "opaque.txtpb")
    assert (planned["arena_bytes"], planned["working_bytes"]) == (640, 650)
    assert "node 'mine'" in refusal("run", "opaque.txtpb")


def test_under_bazel_run_paths_are_the_callers():
    Path("caller").mkdir()
    Path("graph.txtpb").rename("caller/graph.txtpb")
    env = os.environ | {"BUILD_WORKING_DIRECTORY": str(Path("caller").absolute())}
    assert memfit("convert", "graph.txtpb", "-o", "graph.json", env=env).returncode == 0
    assert Path("caller/graph.json").exists()


# ONNX.


@pytest.mark.parametrize("batch", [1, 3])
def test_a_network_matches_onnxs_reference(batch):
    x = floats(batch, 3, 7, 6)
    expected = ReferenceEvaluator(save_network()).run(None, {"x": x})
    assert_close(run("model.onnx", x=x), expected)


def test_older_opsets_keep_their_meaning():
    nodes = [
        node("Clip", "x", "c", min=-0.5, max=0.25),
        node("Pad", "c", "p", pads=[0, 1, 0, 0, 0, 2], value=1.5),
        node("Slice", "p", "s", starts=[1], ends=[100], axes=[2]),
        node("Softmax", "s", "m"),
        node("Dropout", "m", "d", ratio=0.5),
        node("Unsqueeze", "d", "y", axes=[0]),
    ]
    save_onnx(nodes, {"x": [2, 3, 4]}, opset=9)
    x = floats(2, 3, 4)
    e = np.exp(np.pad(x.clip(-0.5, 0.25), [(0, 0), (1, 0), (0, 2)], constant_values=1.5)[..., 1:])
    assert_close(run("model.onnx", x=x), [(e / e.sum((1, 2), keepdims=True))[None]])


def test_external_data():
    x = floats(1, 3, 7, 6)
    expected = ReferenceEvaluator(save_network()).run(None, {"x": x})
    Path("folder").mkdir()
    path = "folder/model.onnx"
    save_network(path=path, save_as_external_data=True, location="weights", size_threshold=0)
    assert_close(run(path, x=x), expected)
    report("convert", path, "-o", "whole.binpb")

    weights = Path("folder/weights")
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "the side file 'weights' has" in refusal("run", path)
    weights.rename("weights")
    assert "weights: No such file" in refusal("run", path)
    assert_close(run("whole.binpb", x=x), expected)

    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights"
    Path(path).write_bytes(model.SerializeToString())
    assert "outside the graph's folder" in refusal("run", path)


def test_all_unsupported_operators_are_named_in_one_message():
    nodes = [node(op, "x", f"y{i}") for i, op in enumerate(["Fizz", "Relu", "Buzz", "Fizz"])]
    save_onnx([*nodes, node("Relu", "x", "y", domain="com.example")], {"x": [1]})
    message = "model.onnx: unsupported operators: Buzz, Fizz, com.example.Relu\n"
    assert refusal("run", "model.onnx").endswith(message)
    Path("bad.txtpb").write_text(GRAPH.replace("Mul", "Fizz").replace("Sub", "Buzz"))
    assert "unsupported operators: Buzz, Fizz" in refusal("plan", "bad.txtpb")


def test_names_that_are_not_utf8_never_make_a_file_that_cannot_be_read():
    model = save_onnx([node("Neg", "x", "y", name="caf?")], {"x": [2]})
    Path("model.onnx").write_bytes(model.SerializeToString().replace(b"caf?", b"caf\xe9"))
    assert_close(run("model.onnx", x=floats(2)), [-floats(2)])
    for encoding in ENCODINGS:
        assert r"'caf\xe9' is not UTF-8" in refusal(
            "convert", "model.onnx", "-o", f"net.{encoding}"
        )


# Tensor files.


@pytest.mark.parametrize(
    "code", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_each_element_type_in_each_kind_of_file(code):
    save_identity()
    x = (np.arange(24).reshape(2, 3, 4) % 7).astype(code)
    assert_same_bits(run("same.txtpb", x=x), [x])
    assert_same_bits(run("same.txtpb", x=np.asfortranarray(x, x.dtype.newbyteorder(">"))), [x])
    in_fields = helper.make_tensor("", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape, x.ravel())
    for tensor in [numpy_helper.from_array(x), in_fields]:
        onnx.save_tensor(tensor, "x.pb")
        assert_same_bits(run("same.txtpb", "--input", "x=x.pb"), [x])


def test_scalars_empty_tensors_and_later_npy_versions():
    save_identity()
    for x, version in [(floats(), (2, 0)), (floats(2, 0), (3, 0)), (floats(5), (1, 0))]:
        with open("x.npy", "wb") as file:
            np.lib.format.write_array(file, x, version)
        assert_same_bits(run("same.txtpb", "--input", "x.npy"), [x])


@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_gpu_that_is_not_there_is_named(command):
    assert ": cuda:99: " in refusal(command, EXAMPLE, "--device", "cuda:99")


def test_the_profile_and_the_trace_cover_every_step():
    found = report("run", "graph.txtpb", "--repeat", 3, "--profile", "--trace", "trace.json")
    for rows in (found["profile"]["nodes"], found["profile"]["kernels"]):
        assert sum(row["steps"] for row in rows) == found["steps"]
        assert all(row["ms"] > 0 and row["bytes"] > 0 for row in rows)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert len(events) == found["steps"]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in zip(events, events[1:], strict=False))
    assert "GFLOP/s" in memfit("run", "graph.txtpb", "--profile").stdout
