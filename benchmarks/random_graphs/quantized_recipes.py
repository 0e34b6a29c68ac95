"""Recipes for layers on 8-bit tensors, in the QDQ, QOperator and integer forms.

Scales are powers of two and sums are short, so float32 never rounds on the way, and every runtime
must give the same bits.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from beside_ort import ort_saturates
from growing import Graph, Value, require
from network_recipes import channels, groups, scalar, window
from numpy.typing import DTypeLike
from ordinary_data import Array

BYTES = ("int8", "uint8")
MOST_TERMS = 250  # Each is below 2**16, so their sum and a bias stay below 2**24.
Operand = tuple[Value, Value, Value]  # The elements, the scale and the zero point.


class ExactGraph(Graph):
    """A graph whose recipes never round, so that no value has an error."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.opset, self.kind = self.choice([13, 17, 19, 21]), "plain"

    def _add_errors(
        self,
        op: str,
        alone: onnxruntime.InferenceSession,
        operands: list[Value],
        values: list[Value],
    ) -> None:
        """Leaves every error as None."""

    def _require_tame(self, value: Value) -> None:
        require(np.isfinite(value.array).all())


def draw_bytes(g: Graph, shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Any numbers of the type, or only the two ends of its range."""
    limits = np.iinfo(np.dtype(dtype).name)
    if g.chance(0.3):
        return np.asarray(g.numbers.choice([limits.min, limits.max], shape), dtype)
    return np.asarray(g.numbers.integers(limits.min, limits.max + 1, shape), dtype)


def parameters(
    g: Graph, dtype: DTypeLike, exponent: int = -5, shape: Sequence[int] = ()
) -> tuple[Value, Value]:
    scale = 2.0 ** (exponent + g.numbers.integers(0, 2, shape))
    offset = g.choice([-128, -128, 127]) if g.chance(0.05) else g.choice([0, 0, 3, -6])
    zero_point = np.full(shape, 128 * (dtype == np.uint8) + offset)
    return g.constant(scale, np.float32), g.constant(zero_point, dtype)


def activation(g: Graph, least_rank: int = 3) -> Operand:
    x = g.pick(lambda v: v.dtype in BYTES and least_rank <= v.rank <= 5 and v.array.size, "iu")
    return x, *parameters(g, x.dtype)


def real(g: Graph, operand: Sequence[Value], axis: int | None = None) -> Value:
    return g("DequantizeLinear", *operand, axis=axis, hidden=True)


def requantize(g: Graph, y: Value, like: Operand) -> Value:
    if (kind := g.randrange(6)) == 0:
        y = g("Relu", y, hidden=True)
    elif kind == 1:
        y = g("Clip", y, scalar(g, 0), scalar(g, 6), hidden=True)
    elif kind == 2:
        y = g("LeakyRelu", y, alpha=0.25, hidden=True)
    return g("QuantizeLinear", y, *(like[1:] if g.chance(0.4) else parameters(g, like[0].dtype)))


def product(g: Graph, op: str, x: Operand, shape: list[int], **settings: Any) -> Value:
    """A Conv or a MatMul with weights of this shape, in any of the three forms."""
    axis = 0 if op == "Conv" else 1
    terms = math.prod(shape) // shape[axis]
    require(terms <= MOST_TERMS and math.prod(shape) * x[0].array.size < 1e9)
    dtype = np.dtype(g.choice(["int8", "int8", "uint8"]))
    exponent = -7 - round(math.log2(terms) / 2)
    each = g.choice([[], [shape[axis]]])
    form = g.randrange(4)
    if form < 2 and ort_saturates():  # Its sums are still exact if both operands are unsigned.
        require(x[0].dtype == np.uint8)
        dtype = x[0].dtype
    w = (g.given(draw_bytes(g, shape, dtype), fed=0.1), *parameters(g, dtype, exponent, each))
    bias = g.constant(g.numbers.integers(-9000, 9000, shape[axis]), np.int32)
    scale = x[1].array * w[1].array
    if form == 0:
        operands = [*x, *w, *parameters(g, x[0].dtype), g.maybe(bias) if op == "Conv" else None]
        return g(f"QLinear{op}", *operands, **settings)
    if form == 1:
        sums = g(f"{op}Integer", x[0], w[0], x[2], w[2], **settings)
        y = g("Cast", sums, to=1, hidden=True)
        spatial = [1] * (len(shape) - 2)
        return requantize(g, g("Mul", y, g.constant(scale.reshape(-1, *spatial)), hidden=True), x)
    factors, term = [real(g, x), real(g, w, axis)], real(g, [bias, g.constant(scale)], 0)
    if op == "Conv":
        return requantize(g, g(op, *factors, g.maybe(term), hidden=True, **settings), x)
    return requantize(g, g("Add", g(op, *factors, hidden=True), term, hidden=True), x)


def convolution(g: Graph) -> None:
    x = activation(g)
    group, settings = groups(g, x[0]), window(g, x[0])
    outputs = group * (g.choice([1, 1, 2]) if group > 4 else channels(g))
    shape = [outputs, x[0].shape[1] // group, *settings["kernel_shape"]]
    product(g, "Conv", x, shape, group=group, **settings)


def dense(g: Graph) -> None:
    x = activation(g, least_rank=2)
    product(g, "MatMul", x, [x[0].shape[-1], channels(g)])


def pool(g: Graph) -> None:
    x = activation(g)
    settings = window(g, x[0], dilates=False)
    if g.chance(0.3):
        g("MaxPool", x[0], **settings)
    else:
        requantize(g, g("MaxPool", real(g, x), hidden=True, **settings), x)


def join(g: Graph) -> None:
    x = activation(g, least_rank=2)
    other = g.choice([v for v in g.values if v.dtype in BYTES and v.shape == x[0].shape])
    both = [real(g, x), real(g, [other, *parameters(g, other.dtype)])]
    op = g.choice(["Add", "Add", "Mul", "Concat"])
    requantize(g, g(op, *both, axis=1 if op == "Concat" else None, hidden=True), x)


def dequantize(g: Graph) -> None:
    g("DequantizeLinear", *activation(g, least_rank=0))


def transpose(g: Graph) -> None:
    x = activation(g, least_rank=2)[0]
    g("Transpose", x, perm=g.sample(range(x.rank), x.rank))


RECIPES = [convolution] * 5 + [dense, dense, pool, join, join, dequantize, transpose]
