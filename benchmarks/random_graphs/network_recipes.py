"""Recipes for the layers of networks: on images [N, C, ...] and on tokens [N, T, C]."""

import math
from typing import Any

import numpy as np
from growing import Graph, Value, require
from ordinary_data import words


def image(g: Graph) -> Value:
    return g.pick(lambda v: 3 <= v.rank <= 5 and v.array.size, "f")


def channels(g: Graph) -> int:
    return g.choice([1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 24, 32, 32, 48, 64])


def scalar(g: Graph, number: float) -> Value:
    return g.constant(number, np.float32)


def activate(g: Graph, x: Value) -> Value:
    kind = g.randrange(8)
    if kind == 0:
        return g("Mul", x, g(g.choice(["Sigmoid", "HardSigmoid"]), x))
    if kind == 1:
        erf = g("Erf", g("Div", x, scalar(g, math.sqrt(2))))
        return g("Mul", g("Mul", x, g("Add", erf, scalar(g, 1))), scalar(g, 0.5))
    if kind == 2:
        cube = g("Mul", g("Pow", x, scalar(g, 3)), scalar(g, 0.044715))
        tanh = g("Tanh", g("Mul", g("Add", x, cube), scalar(g, math.sqrt(2 / math.pi))))
        return g("Mul", g("Mul", x, scalar(g, 0.5)), g("Add", tanh, scalar(g, 1)))
    if kind == 3:
        return g("Clip", x, min=np.float32(0), max=np.float32(6))
    return g(g.choice(["Relu", "Relu", "LeakyRelu", "Tanh"]), x)


def window(g: Graph, x: Value, dilates: bool = True) -> dict[str, Any]:
    """One that fits the padded image, with less padding than kernel."""
    spatial = x.shape[2:]
    if g.chance(0.5):
        k = g.choice([1, 3, 3, 3, 5])
        strides = [g.choice([1, 1, 1, 2])] * len(spatial)
        pads = [k // 2] * 2 * len(spatial)
        return {"kernel_shape": [k] * len(spatial), "strides": strides, "pads": pads}
    kernel = [g.randint(1, min(n, 4)) for n in spatial]
    settings = {"kernel_shape": kernel, "strides": g.maybe([g.randint(1, 3) for _ in spatial])}
    if g.chance(0.25):
        require(all(s <= k for s, k in zip(settings["strides"] or kernel, kernel, strict=True)))
        return {**settings, "auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    dilations = [g.randint(1, 2) if 2 * k <= n else 1 for k, n in zip(kernel, spatial, strict=True)]
    settings["dilations"] = g.maybe(dilations) if dilates else None
    return {**settings, "pads": g.maybe([g.randrange(k) for k in kernel * 2])}


def convolve(g: Graph, x: Value, outputs: int, group: int = 1, **settings: Any) -> Value:
    shape = [outputs, x.shape[1] // group, *settings["kernel_shape"]]
    require(math.prod(shape) * math.prod(x.shape[2:]) < 1e8)
    w = g.weights(shape, x, math.prod(shape[1:]) ** -0.5)
    return g("Conv", x, w, g.maybe(g.weights([outputs], x)), group=group, **settings)


def groups(g: Graph, x: Value) -> int:
    return g.choice([n for n in (1, 1, 1, 2, 3, 4, x.shape[1], x.shape[1]) if x.shape[1] % n == 0])


def convolution(g: Graph) -> None:
    x = image(g)
    if g.chance(0.1):
        x = g("Pad", x, pads=[g.randint(0, 2) * (i % x.rank > 1) for i in range(2 * x.rank)])
    group = groups(g, x)
    outputs = group * g.choice([1, 1, 2, 3]) if group > 4 else group * channels(g)
    y = convolve(g, x, outputs, group, **window(g, x))
    if g.chance(0.3):
        y = batch_norm(g, y)
    if g.chance(0.2):
        per_channel = g.weights([outputs] + [1] * (x.rank - 2), x)
        y = g(g.choice(["Mul", "Add", "Sub", "PRelu"]), y, per_channel)
    if g.chance(0.6):
        activate(g, y)


def residual(g: Graph) -> None:
    x = image(g)

    def same(source: Value, outputs: int, k: int, group: int = 1) -> Value:
        kernel, pads = [k] * (x.rank - 2), [k // 2] * 2 * (x.rank - 2)
        return convolve(g, source, outputs, group, kernel_shape=kernel, pads=pads)

    y, kind = activate(g, same(x, channels(g), g.choice([1, 3]))), g.randrange(4)
    if kind == 0:
        g("Concat", *g.sample([x, y, same(x, channels(g), 1)], g.randint(2, 3)), axis=1)
    elif kind == 1:
        g("Mul", y, g("Sigmoid", same(g("GlobalAveragePool", y), y.shape[1], 1)))
    else:
        y = same(y, y.shape[1], g.choice([3, 5, 7]), y.shape[1]) if kind == 2 else y
        activate(g, g("Add", *g.sample([x, same(y, x.shape[1], g.choice([1, 3]))], 2)))


def transposed_convolution(g: Graph) -> None:
    x = image(g)
    require(x.array.size < 30_000)
    group, settings = groups(g, x), window(g, x)
    shape = [x.shape[1], g.randint(1, 8 if group < 5 else 2), *settings["kernel_shape"]]
    if settings["strides"] and "auto_pad" not in settings:
        settings["output_padding"] = g.maybe([g.randrange(s) for s in settings["strides"]])
    w, bias = g.weights(shape, x, x.shape[1] ** -0.5), g.weights([shape[1] * group], x)
    g("ConvTranspose", x, w, g.maybe(bias), group=group, **settings)


def pool(g: Graph) -> None:
    x, op = image(g), g.choice(["MaxPool", "AveragePool"] * 4 + ["GlobalMaxPool"])
    if op == "GlobalMaxPool":
        g(g.choice([op, "GlobalAveragePool"]), x)
        return
    settings = window(g, x, dilates=g.opset >= (10 if op == "MaxPool" else 19))
    if g.opset >= 10 and "auto_pad" not in settings and g.chance(0.3):
        settings["ceil_mode"] = 1
    if op == "AveragePool":
        settings["count_include_pad"] = g.maybe(1)
    g(op, x, **settings)


def resize(g: Graph) -> None:
    x = image(g)
    require(x.array.size < 60_000)
    mode = g.choice(["nearest", "linear"] + ["cubic"] * (g.opset >= 11 and x.rank == 4))
    if g.opset < 11:
        scales = np.array([1, 1] + [g.randint(1, 3) for _ in x.shape[2:]], np.float32)
        g("Upsample" if g.opset < 10 else "Resize", x, scales=scales, mode=mode)
        return
    transforms = words("half_pixel asymmetric pytorch_half_pixel align_corners")
    settings: dict[str, Any] = {"mode": mode}
    if g.opset < 13:
        settings["roi"] = settings["scales"] = np.zeros(0, np.float32)
    # ONNX Runtime rounds the coordinates. They must be exact for "nearest", which is discontinuous
    # in them, and for data where one small weight can make the whole of a result.
    exact = mode == "nearest" or g.kind in ("zeros", "mask", "outliers")
    if exact:
        transforms.pop()
    if mode == "nearest":
        settings["nearest_mode"] = g.maybe(g.choice(["floor", "ceil", "round_prefer_ceil"]))
    if exact or g.chance(0.3):
        scales = np.array([1, 1] + [g.choice([1, 2, 2, 4 if n % 2 else 0.5]) for n in x.shape[2:]])
        settings["scales"] = scales.astype(np.float32)
    else:
        settings["sizes"] = x.shape[:2] + [g.randint(2, 2 * n) for n in x.shape[2:]]
        settings["antialias"] = g.maybe(1) if g.opset >= 18 else None
    settings["exclude_outside"] = g.maybe(1) if mode == "cubic" else None
    g("Resize", x, coordinate_transformation_mode=g.choice(transforms), **settings)


def shuffle(g: Graph) -> None:
    x, kind = g.pick(lambda v: v.rank == 4 and v.array.size), g.randrange(3)
    if kind == 0:
        g("DepthToSpace", x, blocksize=2, mode=g.maybe("CRD"))
    elif kind == 1:
        g("SpaceToDepth", x, blocksize=g.choice([2, 2, 3]))
    else:
        halves = g("Reshape", x, shape=[x.shape[0], 2, -1, *x.shape[2:]])
        g("Reshape", g("Transpose", halves, perm=[0, 2, 1, 3, 4]), shape=x.shape)


def batch_norm(g: Graph, x: Value) -> Value:
    scale, bias, mean = (g.weights([x.shape[1]], x) for _ in range(3))
    variance = g.constant(np.abs(g.draw([x.shape[1]], x.dtype)) + 0.5)
    return g("BatchNormalization", x, scale, bias, mean, variance, epsilon=g.maybe(0.01))


def image_norm(g: Graph) -> None:
    x, kind = image(g), g.randrange(5)
    scale, bias = (g.weights([x.shape[1]], x) for _ in range(2))
    if kind == 0:
        batch_norm(g, x)
    elif kind == 1:
        require(math.prod(x.shape[2:]) > 1)  # ONNX Runtime's x - mean is not 0 for one pixel.
        g("InstanceNormalization", x, scale, bias, epsilon=g.maybe(0.01))
    elif kind == 2:
        require(g.opset >= 21)
        g("GroupNormalization", x, scale, bias, num_groups=groups(g, x))
    elif kind == 3:
        require(g.kind != "outliers")  # ONNX Runtime's running sum never recovers from one.
        g("LRN", x, size=g.choice([1, 3, 5]), alpha=g.maybe(0.1), beta=g.maybe(0.5))
    else:
        axes = [0, *range(2, x.rank)]
        # ONNX Runtime departs from ONNX's epsilon, which shows beside a small deviation.
        require(not (x.array.std(tuple(axes)) < 1e-3).any())
        g("MeanVarianceNormalization", x, axes=axes)


def tokens(g: Graph) -> Value:
    return g.pick(lambda v: v.rank == 3 and v.array.size and v.dtype == np.float32)


def dense(g: Graph, x: Value, width: int) -> Value:
    y = g("MatMul", x, g.weights([x.shape[-1], width], x, x.shape[-1] ** -0.5))
    return g("Add", *g.sample([y, g.weights([width], x)], 2)) if g.chance(0.6) else y


def token_norm(g: Graph) -> None:
    """As one op, or written out. Some that are written out only look like a norm."""
    x, kind = g.pick(lambda v: v.rank and v.array.size and v.dtype == np.float32), g.randrange(4)
    axis = x.rank - 1 if g.chance(0.8) else g.randrange(x.rank)
    scale, bias = (g.weights(x.shape[axis:], x) for _ in range(2))
    if kind == 0:
        g.add("LayerNormalization", x, scale, g.maybe(bias), results=g.choice([1, 1, 3]), axis=axis)
    elif kind == 1 and g.opset >= 23:
        g("RMSNormalization", x, scale, axis=axis, epsilon=g.maybe(0.01))
    else:
        axes = g.choice([[g.spell(axis, x.rank)], list(range(axis, x.rank))])
        if kind == 2:
            x = g("Sub", x, g("ReduceMean", x, axes=axes if g.chance(0.9) else g.axes(x.rank)))
        square = g("Pow", x, scalar(g, 2)) if g.chance(0.5) else g("Mul", x, x)
        root = g("Sqrt", g("Add", g("ReduceMean", square, axes=axes), scalar(g, 1e-3)))
        y = g("Div", x, root) if g.chance(0.6) else g("Mul", x, g("Reciprocal", root))
        y = g("Mul", *g.sample([y, scale], 2))
        if g.chance(0.5):
            g("Add", y, bias)


def feed_forward(g: Graph) -> None:
    x, width = tokens(g), channels(g) * g.choice([1, 4])
    y = activate(g, dense(g, x, width))
    y = g("Mul", y, dense(g, x, width)) if g.chance(0.3) else y
    g("Add", x, dense(g, y, x.shape[-1]))


def mask(g: Graph, scores: list[int]) -> np.typing.NDArray[np.bool_]:
    """Which keys each query sees. It always sees the first."""
    if g.chance(0.4):
        return np.tri(scores[2], scores[3], dtype=np.bool_)
    seen = g.draw([g.choice([1, n]) for n in scores[:2]] + scores[2:], bool)
    seen[..., 0] = True
    return seen


def written_attention(g: Graph, q: Value, k: Value, v: Value) -> Value:
    batch, heads, _, depth = q.shape
    require(all(np.isfinite(t.array).all() for t in (q, k, v)))  # memfit skips hidden keys.
    if k.shape[1] not in (1, heads):
        wide = [batch, k.shape[1], heads // k.shape[1], *k.shape[2:]]
        k, v = (g("Expand", g("Unsqueeze", t, axes=[2]), shape=wide) for t in (k, v))
        k, v = (g("Reshape", t, shape=[batch, heads, -1, depth]) for t in (k, v))
    k, early = g("Transpose", k, perm=[0, 1, 3, 2]), g.chance(0.4)
    if early:
        q, k = (g("Mul", t, scalar(g, depth**-0.25)) for t in (q, k))
    scores = g("MatMul", q, k)
    scores = scores if early else g("Div", scores, scalar(g, depth**0.5))
    if g.chance(0.3):
        scores = g("Add", scores, g.weights(scores.shape[g.randint(1, 3) :], q))
    seen, fill, kind = mask(g, scores.shape), g.choice([-np.inf, -1e9, -1e4]), g.randrange(4)
    if kind == 0:
        scores = g("Where", g.given(seen), scores, scalar(g, fill), hidden=True)
    elif kind == 1:
        scores = g("Where", g.given(~seen), scalar(g, fill), scores, hidden=True)
    elif kind == 2:
        scores = g("Add", scores, g.given(np.where(seen, 0, fill).astype(np.float32)), hidden=True)
    return g("MatMul", g("Softmax", scores, axis=3), v)


def attention_op(g: Graph, q: Value, k: Value, v: Value) -> Value:
    past = g.choice([0, 0, g.randint(1, 9)])
    cache = [g.operand([*t.shape[:2], past, t.shape[3]], t.dtype) if past else None for t in (k, v)]
    seen = mask(g, [*q.shape[:3], past + k.shape[2]])
    seen[..., 0] = g.chance(0.8)  # Here a query that sees nothing gives zeros.
    hides = g.choice([seen, np.where(seen, g.draw(seen.shape), -np.inf).astype(np.float32)])
    lengths = None
    if g.opset >= 24 and not past and g.chance(0.4):
        lengths = g.given(g.numbers.integers(1, k.shape[2] + 1, q.shape[0]))
    shown = g.choice([None, None, None, 0, 1, 3])
    operands = [q, k, v, g.maybe(g.given(hides)), *cache, lengths]
    return g(
        "Attention",
        *operands,
        results=4 if shown is not None else 3 if past else 1,
        is_causal=g.maybe(1),
        softcap=g.choice([None, None, 5.0]),
        qk_matmul_output_mode=shown,
    )


def attention(g: Graph) -> None:
    x, depth = tokens(g), g.choice([2, 4, 6, 8, 16, 20, 32, 64])
    shared = g.randint(1, 3)
    heads, (batch, length, width) = shared * g.choice([1, 1, 2]), x.shape
    other = x if g.chance(0.7) else g.operand([batch, g.randint(1, 70), width], x.dtype)

    def project(source: Value, count: int) -> Value:
        apart = g("Reshape", dense(g, source, count * depth), shape=[0, 0, count, depth])
        return g("Transpose", apart, perm=[0, 2, 1, 3])

    q, k, v = project(x, heads), project(other, shared), project(other, shared)
    if g.opset >= 23 and g.chance(0.3):
        cos, sin = (g.weights([batch, length, depth // 2], x, 0.7) for _ in range(2))
        q = g("RotaryEmbedding", q, cos, sin, interleaved=g.maybe(1))
    if g.opset >= 23 and g.chance(0.6):
        y = attention_op(g, q, k, v)
    else:
        y = written_attention(g, q, k, v)
    y = g("Reshape", g("Transpose", y, perm=[0, 2, 1, 3]), shape=[batch, length, -1])
    g("Add", x, dense(g, y, width))


ON_IMAGES = [convolution] * 4 + [residual, residual, pool, pool, resize, shuffle, image_norm]
ON_IMAGES += [transposed_convolution]
ON_TOKENS = [attention, feed_forward, token_norm, token_norm]
