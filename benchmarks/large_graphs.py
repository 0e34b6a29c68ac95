"""Times `memfit plan` on graphs of 100,000 nodes, from the file to the verified plan.

Usage: large_graphs.py MEMFIT [NODES]. It needs numpy and onnx.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROWS, WIDTH = 64, 64


class Writer:
    """Adds nodes. There are always an input "x" and weights "w", both [ROWS, WIDTH]."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [ROWS, WIDTH])]
        self.constants = [numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), "w")]
        self.random = np.random.default_rng(0)

    def __call__(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def input(self, *shape: int) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def weights(self, *shape: int) -> str:
        name, array = f"w{len(self.constants)}", self.random.random(shape, np.float32) - 0.5
        self.constants.append(numpy_helper.from_array(array / 20, name))
        return name

    def save(self, outputs: list[str], path: Path) -> None:
        ends = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", self.inputs, ends, self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def chain(add: Writer, nodes: int) -> list[str]:
    x = "x"
    for _ in range(nodes // 2):
        x = add("Softmax", add("MatMul", x, "w"))
    return [x]


def fan(add: Writer, nodes: int) -> list[str]:
    """Every branch comes before the first sum."""
    total, *branches = [add("Softmax", add("MatMul", "x", "w")) for _ in range(nodes // 3)]
    for branch in branches:
        total = add("Add", total, branch)
    return [total]


def training_step(add: Writer, nodes: int) -> list[str]:
    """Each layer's input and result stay alive until the backward pass reaches it."""
    activations = ["x"]
    for _ in range(nodes // 7):
        activations.append(add("Tanh", add("MatMul", activations[-1], "w")))
    gradient, update = activations[-1], "x"
    while len(activations) > 1:
        gradient = add("Mul", gradient, activations.pop())
        update = add("Sub", update, add("MatMul", add("Transpose", activations[-1]), gradient))
        gradient = add("MatMul", gradient, "w")
    return [gradient, update]


def main() -> None:
    nodes = int(sys.argv[2]) if len(sys.argv) > 2 else 100_000
    shapes: list[Callable[[Writer, int], list[str]]] = [chain, fan, training_step]
    for shape in shapes:
        with tempfile.TemporaryDirectory() as folder:
            writer, path = Writer(), Path(folder) / "graph.onnx"
            writer.save(shape(writer, nodes), path)
            start = time.perf_counter()
            report = json.loads(subprocess.check_output([sys.argv[1], "plan", path, "--json"]))
            seconds = time.perf_counter() - start
        print(f"{shape.__name__}: {seconds:.2f} s, {report['working_bytes']} working bytes")


if __name__ == "__main__":
    main()
