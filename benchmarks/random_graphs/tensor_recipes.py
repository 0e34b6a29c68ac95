"""Recipes for tensors of any rank and type. Each adds a node, or a few, to a graph."""

import math

import numpy as np
from growing import Graph, Value, require
from onnx import helper, numpy_helper
from ordinary_data import NOT_FINITE, words

TYPES = words("float32 float64 float16 int64 int32 int16 int8 uint8 uint16 uint32 uint64 bool")
PLAIN = words(
    """Abs Atan Ceil Cos Erf Exp Floor HardSwish Identity IsInf IsNaN Mish Neg Relu Round Sigmoid
    Sign Sin Softplus Softsign Tanh Dropout"""
)
WITH_ALPHA = words("Celu Elu HardSigmoid LeakyRelu Selu Swish ThresholdedRelu")
COMPARISONS = words("Equal Greater GreaterOrEqual Less LessOrEqual")
REDUCTIONS = words("L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare Sum Mean Max")


def extent(g: Graph) -> int:
    return g.choice([1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 31, 33])


def partner(g: Graph, x: Value, dtype: str | None = None, grows: bool = True) -> Value:
    """An operand that broadcasts with x."""
    shape = x.shape
    if g.chance(0.6):
        shape = [1 if g.chance(0.4) else n for n in shape][g.randint(0, x.rank) :]
    if grows and x.array.size < 500 and g.chance(0.2):
        shape = [g.randint(1, 4) if n == 1 else n for n in [1, *x.shape]][g.randint(0, 1) :]
    return g.operand(shape, dtype or x.dtype)


def positive(g: Graph, x: Value) -> Value:
    return g("Add", g("Abs", x), g.constant(1, x.dtype))


def unary(g: Graph) -> None:
    x = g.pick(kinds="fiu")
    kind = g.randrange(10)
    if kind < 5:
        g(g.choice(PLAIN), x)
    elif kind < 7:
        g(g.choice(WITH_ALPHA), x, alpha=g.maybe(g.choice([0.25, 0.5, 1.5, -0.5])))
    elif kind == 7:
        g(g.choice(["Log", "Sqrt", "Reciprocal"]), positive(g, x))
    elif kind == 8:
        low, high = (x.dtype.type(n) for n in (g.choice([0, 1]), g.choice([1, 2, 6])))
        g("Clip", x, min=g.maybe(low), max=g.maybe(high))
    elif g.chance(0.7):
        g("Gelu", x, approximate=g.maybe("tanh"))
    else:
        require(x.dtype.kind == "f")
        g("Shrink", x, bias=g.maybe(0.25), lambd=g.maybe(1.0))


def binary(g: Graph) -> None:
    x = g.pick(kinds="fiu")
    op = g.choice(words("Add Add Add Mul Mul Sub Sub Div Mod Pow PRelu Max Min Sum Mean"))
    if op in ("Div", "Mod"):
        y = positive(g, partner(g, x))
        fmod = 1 if x.dtype.kind == "f" else g.maybe(1)
        g(op, x, g("Neg", y) if g.chance(0.3) else y, fmod=fmod if op == "Mod" else None)
    elif op == "Pow" and x.dtype.kind == "f" and g.chance(0.5):
        g(op, positive(g, x), g.constant(g.choice([0.5, -0.5, -1, 1.7]), x.dtype))
    elif op == "Pow":
        g(op, x, g.constant(g.randint(0, 3), g.choice([x.dtype, np.dtype(np.int64)])))
    elif op == "PRelu":
        g(op, x, partner(g, x, grows=False))
    else:
        others = g.randint(0, 3) if op in ("Max", "Min", "Sum", "Mean") else 1
        operands = [x, *(partner(g, x) for _ in range(others))]
        g(op, *g.sample(operands, len(operands)))


def logic(g: Graph) -> None:
    x = g.pick(lambda v: v.error is None)
    mask = x if x.dtype == bool else g(g.choice(COMPARISONS), x, partner(g, x))
    if g.chance(0.4):
        mask = g(g.choice(["And", "Or", "Xor"]), mask, partner(g, mask))
    if g.chance(0.3):
        g("Not", mask)


def where(g: Graph) -> None:
    x = g.pick()
    g("Where", partner(g, x, "bool"), *g.sample([x, partner(g, x)], 2))


def cast(g: Graph) -> None:
    x, to = g.pick(), np.dtype(g.choice(TYPES + ["float32"] * 6))
    if x.dtype.kind == "f" and to.kind in "iu":  # ONNX leaves the rest undefined.
        require(((x.array >= np.iinfo(to).min) & (x.array <= 127)).all())
    if to == np.float16:  # ONNX Runtime skips this rounding before ops that it runs in float32.
        require((x.array.astype(to) == x.array).all())
    if g.chance(0.2):
        g("CastLike", x, g.operand([1], to))
    else:
        g("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


def reduce(g: Graph) -> None:
    x, op = g.pick(kinds="fiu"), "Reduce" + g.choice(REDUCTIONS)
    require(x.dtype.kind == "f" or "Log" not in op)
    axes = g.axes(x.rank) if g.chance(0.85) else None
    if op == "ReduceMean":  # The mean of nothing is undefined.
        require(all(x.shape[axis] for axis in axes or range(x.rank)))
    if op == "ReduceProd":  # No order of the factors may overflow, or vanish.
        logs = np.abs(np.log(np.abs(np.where(x.array == 0, 1, x.array).astype(np.float64))))
        require(logs.sum(tuple(axes) if axes else None).max(initial=0) < 80)
    idle = 1 if axes is None and g.chance(0.3) else None
    x = positive(g, x) if op == "ReduceLogSum" else x
    g(op, x, axes=axes, keepdims=g.maybe(0), noop_with_empty_axes=idle)


def along_axis(g: Graph) -> None:
    x = g.pick(kinds="fiu")
    axis, op = g.axis(x.rank), g.choice(words("Softmax Softmax LogSoftmax CumSum Arg TopK"))
    if op == "CumSum":
        g(op, x, axis=axis, exclusive=g.maybe(1), reverse=g.maybe(1))
    elif op == "Arg":
        require(x.shape[axis])
        op += g.choice(["Max", "Min"])
        g(op, x, axis=axis, keepdims=g.maybe(0), select_last_index=g.maybe(1))
    elif op == "TopK":
        require(x.shape[axis])
        k = g.randint(1, x.shape[axis])
        count = {"k": k} if g.opset < 10 else {"K": [k]}
        g.add(op, x, results=2, hidden=False, axis=axis, largest=g.maybe(0), **count)
    else:
        g(op, x, axis=axis)


def reshape(g: Graph) -> None:
    x = g.pick()
    shape, left = [], x.array.size
    if left == 0:
        g("Reshape", x, shape=g.sample(x.shape, x.rank), allowzero=1)
        return
    for _ in range(g.randint(0, 4)):
        shape.append(g.choice([n for n in range(1, 34) if left % n == 0]))
        left //= shape[-1]
    shape = [0 if x.shape[i : i + 1] == [n] and g.chance(0.5) else n for i, n in enumerate(shape)]
    g("Reshape", x, shape=[*shape, g.choice([left, -1])])


def view(g: Graph) -> None:
    x, kind = g.pick(), g.randrange(7)
    if kind < 3:
        g("Transpose", x, perm=g.sample(range(x.rank), x.rank) if g.chance(0.9) else None)
    elif kind == 3:
        g("Flatten", x, axis=g.randint(0, x.rank))
    elif kind == 4:
        g("Unsqueeze", x, axes=g.axes(x.rank + 2)[:2] if g.chance(0.3) else [g.axis(x.rank + 1)])
    elif kind == 5:
        ones = [g.spell(a, x.rank) for a, n in enumerate(x.shape) if n == 1 and g.chance(0.7)]
        g("Squeeze", x, axes=ones or None)
    else:
        shape = [g.randint(1, 4) if n == 1 else g.choice([1, n]) for n in [1, *x.shape]]
        g("Expand", x, shape=shape[g.randint(0, 1) :])


def cut(g: Graph) -> None:
    x = g.pick()
    axes = g.axes(x.rank)[:2]
    steps = [g.choice([1, 1, 1, 2, 3, -1, -2]) if g.opset >= 10 else 1 for _ in axes]
    starts, ends = [], []
    for axis, step in zip(axes, steps, strict=True):
        n = x.shape[axis]
        low, high = g.randint(0, n // 2), g.choice([g.randint(n // 2, n), n, n + 5, 2**62])
        starts.append(g.choice([low, low - n]) if step > 0 else high)
        ends.append(high if step > 0 else g.choice([low - n - 1, -(2**62)]))
    g("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps if set(steps) != {1} else None)


def split(g: Graph) -> None:
    x = g.pick()
    axis, parts = g.axis(x.rank), g.randint(1, 3)
    if g.chance(0.4):
        g.add("Split", x, results=parts, axis=axis, num_outputs=parts if g.opset >= 18 else None)
    else:
        cuts = sorted(g.randint(0, x.shape[axis]) for _ in range(parts - 1))
        sizes = np.diff([0, *cuts, x.shape[axis]]).tolist()
        g.add("Split", x, results=parts, axis=axis, split=sizes)


def concat(g: Graph) -> None:
    x = g.pick()
    axis, parts = g.axis(x.rank), [x]
    for _ in range(g.randint(0, 3)):
        shape = x.shape
        shape[axis] = g.choice([shape[axis], shape[axis], g.randint(0, 4)])
        parts.append(g.operand(shape, x.dtype))
    g("Concat", *g.sample(parts, len(parts)), axis=axis)


def enlarge(g: Graph) -> None:
    x, kind = g.pick(lambda v: v.rank and v.array.size < 50_000), g.randrange(6)
    if kind == 0:
        g("Tile", x, repeats=[g.choice([1, 1, 2, 3]) for _ in x.shape])
    elif kind == 1:
        axes = g.axes(x.rank)
        g(
            "CenterCropPad",
            x,
            shape=[max(1, x.shape[a] + g.randint(-3, 3)) for a in axes],
            axes=axes,
        )
    else:
        mode = g.choice(["constant", "constant", "reflect", "edge"] + ["wrap"] * (g.opset >= 19))
        some = g.maybe(g.axes(x.rank)) if g.opset >= 18 else None
        extents = [x.shape[a] for a in some or range(x.rank)]
        if mode == "constant":
            pads = [g.randint(-(n > 2), 2) for n in extents * 2]
        else:
            require(x.array.size)
            pads = [g.randint(0, min(3, n - 1)) for n in extents * 2]
        fill = g.maybe(x.dtype.type(3)) if g.opset >= 11 else None
        g("Pad", x, pads=pads, mode=mode, axes=some, constant_value=fill)


def indices(g: Graph, array: np.typing.ArrayLike, extents: int | list[int], narrow: bool) -> Value:
    """Some count from the end."""
    spelt = np.asarray(array)
    if g.opset >= 11:
        spelt = spelt - np.asarray(extents) * g.numbers.integers(0, 2, spelt.shape)
    return g.given(np.asarray(spelt, np.int32 if narrow and g.chance(0.3) else np.int64), fed=0.5)


def gather(g: Graph) -> None:
    x, kind = g.pick(lambda v: v.array.size), g.randrange(4)
    axis = g.axis(x.rank)
    n, shape = x.shape[axis], [g.randint(g.chance(0.9), 4) for _ in range(g.randint(0, 2))]
    if kind < 2:
        g("Gather", x, indices(g, g.numbers.integers(0, n, shape), n, True), axis=axis)
    elif kind == 2:
        shape = [g.choice([m, g.randint(1, m)]) for m in x.shape]
        shape[axis] = g.randint(1, 5)
        g("GatherElements", x, indices(g, g.numbers.integers(0, n, shape), n, True), axis=axis)
    else:
        batch = g.randrange(x.rank) if g.opset >= 12 else 0
        extents = x.shape[batch : g.randint(batch + 1, x.rank)]
        places = g.numbers.integers(0, extents, [*x.shape[:batch], *shape, len(extents)])
        g("GatherND", x, indices(g, places, extents, False), batch_dims=batch or None)


def scatter(g: Graph) -> None:
    """No place is written twice, since ONNX leaves the order open."""
    x = g.pick(lambda v: v.array.size and v.rank)
    # Each oracle's maximum drops a NaN on one side. The sweep checks that.
    choices = [None, "add", "mul"] + ["max", "min"] * (g.opset >= 18 and g.kind not in NOT_FINITE)
    reduction = g.choice(choices) if g.opset >= 16 and x.dtype != bool else None
    if g.chance(0.5):
        axis = g.axis(x.rank)
        n = x.shape[axis]
        order = np.argsort(g.numbers.random(x.shape), axis).take(range(g.randint(1, n)), axis)
        op = "ScatterElements" if g.opset >= 11 else "Scatter"
        updates = g.operand(order.shape, x.dtype)
        g(op, x, indices(g, order, n, True), updates, axis=axis, reduction=reduction)
    else:
        extents = x.shape[: g.randint(1, x.rank)]
        flat = g.sample(range(math.prod(extents)), min(math.prod(extents), g.randint(1, 5)))
        places = indices(g, np.stack(np.unravel_index(flat, extents), -1), extents, False)
        updates = g.operand([len(flat), *x.shape[len(extents) :]], x.dtype)
        g("ScatterND", x, places, updates, reduction=reduction)


def triangle(g: Graph) -> None:
    g("Trilu", g.pick(lambda v: v.rank >= 2), k=g.maybe(g.randint(-3, 3)), upper=g.maybe(0))


def product(g: Graph) -> None:
    x, kind = g.pick(lambda v: v.rank, "fi"), g.randrange(4)
    k, n = x.shape[-1], extent(g)
    if kind == 0 and x.rank == 2:
        a, b = g.randint(0, 1), g.randint(0, 1)
        m, k = x.shape[a], x.shape[1 - a]
        w = g.operand([n, k] if b else [k, n], x.dtype)
        c = g.operand(g.choice([[], [n], [1, n], [m, 1], [m, n]]), x.dtype)
        alpha, beta = g.maybe(0.5), g.maybe(g.choice([0.0, -2.0]))
        g("Gemm", x, w, g.maybe(c), transA=a, transB=b, alpha=alpha, beta=beta)
    elif kind == 1 and x.rank >= 2:
        g("MatMul", g.operand(g.choice([[x.shape[-2]], [n, x.shape[-2]]]), x.dtype), x)
    else:
        batch = [g.choice([1, m]) for m in x.shape[:-2]]
        shape = g.choice([[k], [k, n], [k, n], [*batch, k, n], [2, *batch, k, n]])
        g("MatMul", x, g.operand(shape, x.dtype))


def einsum(g: Graph) -> None:
    x = g.pick(lambda v: v.rank and v.array.size, "f")
    extents = dict(zip("abcdef", x.shape, strict=False))
    terms, operands = ["".join(extents)], [x]
    extents["z"] = extent(g)
    for _ in range(g.randint(0, 2)):
        terms.append("".join(g.sample(list(extents), g.randint(1, min(3, len(extents))))))
        operands.append(g.operand([extents[letter] for letter in terms[-1]], x.dtype))
    letters = sorted(set("".join(terms)))
    result = "->" + "".join(g.sample(letters, g.randint(0, len(letters))))
    g("Einsum", *operands, equation=",".join(terms) + (result if g.chance(0.8) else ""))


def from_shape(g: Graph) -> None:
    """The arithmetic on shapes that exporters write."""
    x, kind = g.pick(lambda v: v.rank), g.randrange(5)
    if kind == 0:
        fill = numpy_helper.from_array(g.draw([1], x.dtype))
        g("ConstantOfShape", g("Shape", x), value=g.maybe(fill))
    elif kind == 1:
        last = g("Gather", g("Shape", x), g.constant(x.rank - 1))
        g("Range", g.constant(g.randint(-2, 1)), last, g.constant(g.randint(1, 3)))
    elif kind == 2:
        require(x.array.size)
        first = g("Slice", g("Shape", x), starts=[0], ends=[g.randint(1, x.rank)])
        g("Reshape", x, g("Concat", first, g.constant([-1]), axis=0))
    elif kind == 3:
        g("Shape", x, start=g.maybe(g.axis(x.rank)), end=g.maybe(g.axis(x.rank)))
    else:
        g("Size", x)


def loss(g: Graph) -> None:
    x = g.pick(lambda v: v.rank >= 2 and v.array.size, "f")
    target = g.given(g.numbers.integers(0, x.shape[1], [x.shape[0], *x.shape[2:]]), fed=0.7)
    weights = g.maybe(g.constant(np.abs(g.draw([x.shape[1]], x.dtype)) + 0.5))
    op = g.choice(["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
    reduction = g.choice(["none", "sum", "mean"])
    ignored = g.maybe(0) if target.array.any() else None  # Else the mean is of nothing.
    g(op, x, target, weights, reduction=reduction, ignore_index=ignored)


ELEMENTWISE = [unary, unary, binary, binary, binary, where]
MOVES = [reshape, view, view, cut, split, concat, concat, enlarge]
OTHERS = [logic, cast, reduce, reduce, along_axis, along_axis, gather, scatter, triangle, product]
RECIPES = [*ELEMENTWISE, *MOVES, *OTHERS, product, einsum, from_shape, loss]
