"""Checks that each 8-bit layer of a model is within one step, and differs only beside a tie.

One changed rounding spreads through a whole network, so each layer is judged alone. The reference
is the file's meaning in float32, on ONNX Runtime without its optimisations. memfit runs a copy of
the file that is cut at every 8-bit activation, and is fed the reference's values there.

compare.sh sets up what it needs. NAME.inputs.npz beside NAME.onnx holds the inputs.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from beside_ort import Arrays, memfit_outputs, print_head, print_row
from numpy.typing import NDArray
from onnx import NodeProto, helper
from quantized import inputs_of

# In steps: how far from a tie float32's own rounding may move a value.
TIE_MARGIN = 0.01


class FloatMeaning:
    """A list of nodes, in which QOperator and integer ops are written out in float."""

    def __init__(self, nodes: list[NodeProto]) -> None:
        self.nodes: list[NodeProto] = []
        for node in nodes:
            if node.op_type.startswith("QLinear") or node.op_type == "QGemm":
                self.add_qoperator(node)
            elif node.op_type in ("MatMulInteger", "ConvInteger"):
                self.add_integer_product(node)
            else:
                self.nodes.append(node)

    def add(self, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"float meaning {len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def widen(self, name: str) -> str:
        return self.add("Cast", name, to=onnx.TensorProto.FLOAT)

    def add_integer_product(self, node: NodeProto) -> None:
        operands = [self.widen(name) for name in node.input[:2]]
        for i, zero_point in enumerate(node.input[2:]):
            if zero_point:
                operands[i] = self.add("Sub", operands[i], self.widen(zero_point))
        sums = self.add(node.op_type.removesuffix("Integer"), *operands, **attributes_of(node))
        self.add("Cast", sums, output=node.output[0], to=onnx.TensorProto.INT32)

    def add_qoperator(self, node: NodeProto) -> None:
        op = node.op_type.removeprefix("QLinear").removeprefix("Q")
        names, attributes = [*node.input], attributes_of(node)
        attributes.pop("opset", None)
        if attributes.pop("channels_last", 0):
            raise ValueError(f"{node.name}: channels_last is not supported")
        bias = ""
        if op == "Gemm" and len(names) > 6:
            bias = names.pop(6)
        elif op == "Conv" and len(names) > 8:
            bias = names.pop(8)
        if op == "Concat":
            names = names[2:] + names[:2]
        axis = 0 if op == "Conv" or attributes.get("transB") else 1
        triples = [names[i : i + 3] for i in range(0, len(names) - 2, 3)]
        operands = [self.add("DequantizeLinear", *triple, axis=axis) for triple in triples]
        if bias:
            operands.append(self.add("Mul", self.widen(bias), self.add("Mul", names[1], names[4])))
            if op == "Gemm":
                attributes["beta"] = attributes.get("alpha", 1.0)
        if result := names[3 * len(triples) :]:
            real = self.add(op, *operands, **attributes)
            self.add("QuantizeLinear", real, *result, output=node.output[0])
        else:
            self.add(op, *operands, output=node.output[0], **attributes)


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def activation_quantizers(nodes: list[NodeProto], inputs: Arrays) -> list[NodeProto]:
    varying = set(inputs)
    for node in nodes:
        if varying.intersection(node.input):
            varying.update(node.output)
    ops = ("QuantizeLinear", "DynamicQuantizeLinear")
    return [node for node in nodes if node.op_type in ops and node.input[0] in varying]


def set_outputs(model: onnx.ModelProto, names: list[str]) -> None:
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)


def run_reference(path: Path, inputs: Arrays) -> tuple[list[NodeProto], Arrays]:
    """Returns the nodes that round activations, and the values of their inputs and outputs."""
    model = onnx.load(path)
    nodes = FloatMeaning(list(model.graph.node)).nodes
    quantizers = activation_quantizers(nodes, inputs)
    if not quantizers:
        return [], {}
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    names = sorted({name for node in quantizers for name in (*node.input, *node.output) if name})
    set_outputs(model, names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    values = onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, inputs)
    return quantizers, dict(zip(names, values, strict=True))


def run_cut(memfit: str, path: Path, inputs: Arrays, cuts: Arrays) -> Arrays:
    """Returns what memfit makes of each value in `cuts`, whose readers get the given array."""
    model = onnx.load(path)
    fed = {f"fed {name}": array for name, array in cuts.items()}
    for node in model.graph.node:
        node.input[:] = [f"fed {name}" if name in cuts else name for name in node.input]
    for name, array in fed.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
    set_outputs(model, list(cuts))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, cut := Path(folder, path.name))
        return dict(zip(cuts, memfit_outputs(memfit, cut, inputs | fed), strict=True))


def unrounded(node: NodeProto, values: Arrays) -> NDArray[Any]:
    """The result of a quantising node in steps, clamped but not rounded."""
    x = values[node.input[0]].astype(np.float64)
    parameters = node.output[1:] or node.input[1:]
    scale, *zero_point = (values[name] for name in parameters if name)
    if scale.size > 1:
        raise ValueError(f"{node.name}: an activation with several scales is not supported")
    limits = np.iinfo(values[node.output[0]].dtype)
    return np.asarray(np.clip(x / scale + sum(zero_point), limits.min, limits.max))


def check(memfit: str, path: Path) -> bool:
    """Prints the model's row, and names the layers that fail."""
    inputs = inputs_of(path)
    quantizers, values = run_reference(path, inputs)
    if not quantizers:
        print_row([path.stem, "0", "", "", "", ""])
        return True
    cuts = {name: values[name] for node in quantizers for name in node.output}
    ours = run_cut(memfit, path, inputs, cuts)
    elements, differing, most_steps, farthest = 0, 0, 0, 0.0
    for node in quantizers:
        name = node.output[0]
        steps = np.abs(ours[name].astype(np.int64) - values[name])
        from_tie = float(np.abs(ours[name] - unrounded(node, values)).max(initial=0.5)) - 0.5
        if from_tie > TIE_MARGIN:
            print(f"{path.name}: {name} is off by {from_tie + 0.5:.3f} steps", file=sys.stderr)
        elements += steps.size
        differing += int(np.count_nonzero(steps))
        most_steps = max(most_steps, int(steps.max(initial=0)))
        farthest = max(farthest, from_tie)
    counts = (len(quantizers), elements, differing, most_steps)
    print_row([path.stem, *map(str, counts), f"{farthest:.1e}"])
    return farthest <= TIE_MARGIN


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--memfit", required=True)
    args = parser.parse_args()
    print("From a tie is the farthest, in steps, that a differing element lies from one.")
    print_head(["Model", "Layers", "Elements", "Differing", "Most steps", "From a tie"])
    failures = 0
    for model in args.models:
        try:
            failures += not check(args.memfit, model)
        except Exception as error:  # One model that either side refuses should not cost the others.
            print(f"{model.name}: {str(error)[-200:]}", file=sys.stderr)
            failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
