"""The cases of sweep.py. An operand is a shape of random floats, an array, or a Weight."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ordinary_data import WHOLE, Arrays, as_kind

SHAPES = [(3, 17), (64, 4096), (7, 33, 13, 41)]
IMAGES = [(1, 3, 9, 9), (1, 64, 56, 56), (2, 19, 37, 23)]
UNARY = """Abs Atan Ceil Celu Cos Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity
IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Softplus Softsign Tanh
ThresholdedRelu Trilu Acos Asin Asinh Cosh Hardmax LpNormalization Sinh Tan"""
BINARY = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul PRelu Pow Sub Sum"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


@dataclass
class Weight:
    value: Any


class Case:
    def __init__(self, op: str, *operands: Any, **attributes: Any) -> None:
        self.op, self.operands, self.attributes = op, operands, attributes
        self.least: float = attributes.pop("least", -1)  # Of the random floats.
        self.outputs: int = attributes.pop("outputs", 1)
        self.opset: int = attributes.pop("opset", 21)
        self.links: int = attributes.pop("links", 1)  # A chain of the op, through its first input.

    def draw(self, kind: str) -> Arrays:
        """The operands, by name. The random floats that are fed become data of this kind."""
        rng, operands = np.random.default_rng(0), {}
        for index, operand in enumerate(self.operands):
            value = operand.value if isinstance(operand, Weight) else operand
            if isinstance(value, tuple):
                value = rng.uniform(self.least, 1, value).astype(np.float32)
                if kind in WHOLE or not isinstance(operand, Weight):
                    value = as_kind(value, kind, rng)
            if value is not None:
                operands[f"x{index}"] = np.asarray(value)
        return operands

    def __str__(self) -> str:
        def show(operand: Any) -> str:
            if isinstance(operand, Weight):
                return f"constant {show(operand.value)}"
            if isinstance(operand, np.ndarray):
                return str(operand.tolist() if operand.size <= 8 else operand.shape)
            return str(operand)

        words = [*map(show, self.operands), *(f"{k}={v}" for k, v in self.attributes.items())]
        return f"{self.op}{f' ×{self.links}' * (self.links > 1)} {', '.join(words)}"


def write_model(case: Case, operands: Arrays, path: Path, feeds_weights: bool = False) -> Arrays:
    """Returns the operands that are to be fed."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(case.operands)]
    fed: Arrays = {}
    constants = []
    for name, operand in zip(names, case.operands, strict=True):
        if isinstance(operand, Weight) and not feeds_weights:
            constants.append(onnx.numpy_helper.from_array(operands[name], name))
        elif name:
            fed[name] = operands[name]
    outputs = [f"y{index}" for index in range(case.outputs)]
    nodes = [onnx.helper.make_node(case.op, names, outputs, **case.attributes)]
    for _ in range(case.links - 1):
        link = f"link{len(nodes)}"
        nodes[-1].output[0] = link
        nodes.append(onnx.helper.make_node(case.op, [link, *names[1:]], outputs, **case.attributes))
    ports = [
        onnx.helper.make_tensor_value_info(
            n, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape
        )
        for n, a in fed.items()
    ]
    results = [onnx.helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = onnx.helper.make_graph(nodes, case.op, ports, results, constants)
    opset = onnx.helper.make_opsetid("", case.opset)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[opset], ir_version=10), path)
    return fed


def ints(*numbers: int) -> Weight:
    return Weight(np.array(numbers))


def indices(extent: int, *shape: int) -> Any:
    return np.random.default_rng(1).integers(0, extent, shape)


def elementwise(shape: tuple[int, ...]) -> Iterator[Case]:
    mask = indices(2, *shape) > 0
    yield from (Case(op, shape) for op in UNARY.split())
    yield from (Case(op, shape, least=0.1) for op in ("Log", "Reciprocal", "Sqrt"))
    for other in (shape, (*shape[:-1], 1), shape[-1:]):
        yield from (Case(op, shape, other, least=0.1) for op in BINARY.split())
    yield from (Case(op, mask, ~mask) for op in ("And", "Or", "Xor"))
    yield from (Case("Cast", shape, to=to) for to in (6, 7, 9, 10, 11))
    yield Case("Cast", indices(9, *shape), to=1)
    yield Case("Not", mask)
    yield Case("NonZero", mask)
    yield Case("Where", mask, shape, shape[-1:])
    yield Case("Mod", shape, shape, fmod=1, least=0.1)
    yield Case("Clip", shape, Weight(np.float32(0)), Weight(np.float32(0.5)))


def along_axes(shape: tuple[int, ...]) -> Iterator[Case]:
    for axis in (0, len(shape) - 1):
        extent, picks = shape[axis], indices(shape[axis], *shape)
        yield from (Case(f"Reduce{op}", shape, ints(axis), least=0.99) for op in REDUCTIONS.split())
        yield from (
            Case(op, shape, axis=axis) for op in ("ArgMax", "ArgMin", "LogSoftmax", "Softmax")
        )
        yield Case("CumSum", shape, Weight(np.array(axis)))
        yield Case("TopK", shape, ints(3), axis=axis, outputs=2)
        yield Case("Concat", shape, shape, axis=axis)
        yield Case("Split", shape, ints(1, extent - 1), axis=axis, outputs=2)
        yield Case("Slice", shape, ints(1), ints(extent), ints(axis), ints(2))
        yield Case("Gather", shape, indices(extent, extent), axis=axis)
        yield Case("GatherElements", shape, picks, axis=axis)
        yield Case("ScatterElements", shape, picks, shape, axis=axis, reduction="add")
    yield Case("GatherND", shape, indices(3, 50, 2))
    yield Case("ScatterND", shape, np.array([[2], [0]]), (2, *shape[1:]))
    yield Case("ScatterND", shape, np.array([[2], [0]]), (2, *shape[1:]), reduction="max")
    yield Case("LayerNormalization", shape, Weight(shape[-1:]), Weight(shape[-1:]))
    yield Case("RMSNormalization", shape, Weight(shape[-1:]), opset=23)
    yield Case("Transpose", shape)
    yield Case("Tile", shape, ints(*[1] * (len(shape) - 1), 2))
    yield Case("Expand", (*shape[:-1], 1), ints(*shape))
    yield Case("Reshape", shape, ints(-1))


def on_images(shape: tuple[int, ...]) -> Iterator[Case]:
    c = shape[1]
    vector = Weight((c,))
    for k, stride, group in ((1, 1, 1), (3, 1, 1), (3, 2, 1), (5, 1, 1), (3, 1, c), (7, 1, c)):
        window = {"strides": [stride] * 2, "pads": [k // 2] * 4, "group": group}
        yield Case("Conv", shape, Weight((c, c // group, k, k)), vector, **window)
    yield Case("Conv", shape, (c, c, 3, 3), dilations=[2, 2])
    yield Case("ConvTranspose", shape, Weight((c, c, 4, 4)), strides=[2, 2], pads=[1] * 4)
    for op in ("MaxPool", "AveragePool"):
        yield Case(op, shape, kernel_shape=[2, 2], strides=[2, 2])
        yield Case(op, shape, kernel_shape=[3, 3], pads=[1] * 4)
        yield Case(f"Global{op}", shape)
    for mode in ("constant", "reflect", "edge"):
        yield Case("Pad", shape, ints(0, 0, 1, 2, 0, 0, 2, 1), mode=mode)
    for mode in ("nearest", "linear", "cubic"):
        yield Case("Resize", shape, None, Weight(np.array([1, 1, 2, 2], np.float32)), mode=mode)
    yield Case("BatchNormalization", shape, vector, vector, vector, vector, least=0.1)
    yield Case("InstanceNormalization", shape, vector, vector)
    yield Case("GroupNormalization", shape, vector, vector, num_groups=1)
    yield Case("MeanVarianceNormalization", shape)
    yield Case("LRN", shape, size=5)
    yield Case("DepthToSpace", (shape[0], 4 * c, *shape[2:]), blocksize=2)
    yield Case("SpaceToDepth", (*shape[:2], 2 * shape[2], 2 * shape[3]), blocksize=2)


def products() -> Iterator[Case]:
    sizes = [
        (3, 5, 7),
        (1, 768, 3072),
        (128, 768, 768),
        (197, 65, 331),
        (2048, 1024, 1),
        (512, 300, 4),
    ]
    for m, k, n in sizes:
        yield Case("MatMul", (m, k), Weight((k, n)))
        yield Case("MatMul", (m, k), (k, n))
        yield Case("Gemm", (m, k), (n, k), (n,), transB=1)
        yield Case("Gemm", (k, m), (k, n), transA=1)
    yield Case("MatMul", (96, 49, 32), (96, 32, 49))
    yield Case("MatMul", (4096, 4, 4), (4096, 4, 4))
    yield Case("Einsum", (8, 64, 40), (8, 50, 40), equation="bik,bjk->bij")
    for queries, keys in ((1, 512), (128, 128), (197, 197)):
        cache = (1, 8, keys, 64)
        yield Case("Attention", (1, 8, queries, 64), cache, cache, opset=23)
    yield Case("Conv", (1, 128, 56, 56), Weight((128, 4, 3, 3)), group=32, pads=[1] * 4)
    yield Case("Conv", (1, 3, 224, 224), Weight((96, 3, 4, 4)), strides=[4, 4])
    yield Case("Conv", (1, 64, 1000), Weight((64, 64, 5)))
    yield Case("Conv", (1, 16, 12, 12, 12), Weight((16, 16, 3, 3, 3)))
    # The cost of a step that does next to nothing.
    yield Case("Softmax", (1, 8), links=10_000)
    yield Case("MatMul", (1, 8), Weight(np.eye(8, dtype=np.float32)), links=10_000)


def all_cases() -> Iterator[Case]:
    for shape in SHAPES:
        yield from elementwise(shape)
        yield from along_axes(shape)
    for shape in IMAGES:
        yield from on_images(shape)
    for limit in (17, 262_144):
        yield Case("Range", *(np.array(number, np.float32) for number in (0, limit, 1)))
    yield from products()
