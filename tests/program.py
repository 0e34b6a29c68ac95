"""Helpers for the tests of the memfit program: calling it, and making its input files."""

import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

ENCODINGS = ["binpb", "txtpb", "json"]

# y = softmax(x) * w - z, for any number of rows.
GRAPH = """
format_version: 1
graph {
  inputs { name: "x" type { dtype: FLOAT32 shape: [{ symbol: "rows" }, { extent: 3 }] } }
  inputs { name: "z" type { dtype: FLOAT32 shape: [{ symbol: "rows" }, { extent: 1 }] } }
  constants { name: "w" dtype: FLOAT32 shape: [3] reals: [1, -2, 0.5] }
  nodes { op: "Softmax" inputs: "x" outputs: "p" }
  nodes { op: "Mul" inputs: ["p", "w"] outputs: "q" }
  nodes { op: "Sub" inputs: ["q", "z"] outputs: "r" }
  nodes { op: "Transpose" inputs: "r" outputs: "y" }
  outputs { name: "y" }
}
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("graph.txtpb").write_text(GRAPH)


def memfit(*args, limits=None, **options):
    """`limits` gives a value for each `resource.RLIMIT_*`."""

    def limit():
        for kind, most in limits.items():
            resource.setrlimit(kind, (most, most))

    options |= dict(text=True, errors="replace", preexec_fn=limit if limits else None)
    command = [os.environ["MEMFIT"], *map(str, args)]
    return subprocess.run(command, capture_output=True, **options)


def report(*args):
    result = memfit(*args, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def on_disk():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(*args, status=1, **options):
    """The one message of a command that must fail, print nothing else, and change no file."""
    before = on_disk()
    result = memfit(*args, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert on_disk() == before
    assert result.stderr.startswith("memfit: ") and result.stderr.count("\n") == 1
    return result.stderr


def feed(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    return [f"--input={name}={name}.npy" for name in arrays]


def run(graph, *flags, **arrays):
    outputs = report("run", graph, *feed(**arrays), "--output-dir", "out", *flags)["outputs"]
    return [np.load(output["file"]) for output in outputs]


def floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def assert_close(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5, strict=True)


def assert_same_bits(actual, expected):
    assert [(a.dtype, a.shape, a.tobytes()) for a in actual] == [
        (a.dtype, a.shape, a.tobytes()) for a in expected
    ]


def node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


def save_onnx(nodes, inputs, outputs="y", constants=None, opset=21, path="model.onnx", **options):
    """`inputs` gives the shape of each float input."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [numpy_helper.from_array(np.asarray(a), n) for n, a in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, path, **options)
    return model


def save_network(**options):
    """A residual block and a classifier, as exporters write them, with an open batch."""
    nodes = [
        node("Conv", "x w1 b1", "c", pads=[1, 1, 1, 1]),
        node("BatchNormalization", "c scale b1 mean variance", "n"),
        node("Relu", "n", "r"),
        node("Conv", "r w2", "d", group=8, auto_pad="SAME_UPPER"),
        node("Add", "d r", "s"),
        node("MaxPool", "s", "features", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        node("Shape", "features", "shape"),
        node("Gather", "shape zero", "batch"),
        node("Constant", "", "axes", value_ints=[0]),
        node("Unsqueeze", "batch axes", "first"),
        node("Concat", "first rest", "flat_shape", axis=0),
        node("Reshape", "features flat_shape", "flat"),
        node("Gemm", "flat w3 b3", "logits", transB=1, alpha=0.05),
        node("Softmax", "logits", "y"),
    ]
    constants = dict(w1=floats(8, 3, 3, 3), b1=floats(8), w2=floats(8, 1, 3, 3) / 4)
    constants |= dict(scale=floats(8) / 2, mean=-floats(8), variance=floats(8) + 2)
    constants |= dict(zero=0, rest=[-1], w3=floats(5, 96), b3=floats(5))
    return save_onnx(nodes, {"x": ["batch", 3, 7, 6]}, "y features", constants, **options)


def save_identity():
    text = 'format_version: 1 graph { inputs { name: "x" } outputs { name: "y" value: "x" } }'
    Path("same.txtpb").write_text(text)
