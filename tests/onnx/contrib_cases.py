"""Models of one node, for the variants of ONNX Runtime's float ops. contrib_test.py compares them
with NumPy, and benchmarks/contrib_ops.py with ONNX Runtime."""

from itertools import product

import contrib_formulas
import numpy as np
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(18)
IN_STANDARD_DOMAIN = {"LayerNormalization", "SimplifiedLayerNormalization"}


class Known(np.ndarray):
    """Marks an operand as a constant of the model. The others are its inputs."""


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def weights(*shape):
    return floats(*shape).view(Known)


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


def below(limit, *shape, dtype=np.int32):
    return RANDOM.integers(0, limit, shape).astype(dtype)


class Case:
    def __init__(self, op, *operands, outputs=1, **attributes):
        self.op, self.operands, self.outputs, self.attributes = op, operands, outputs, attributes

    def __str__(self):
        shapes = " ".join("-" if x is None else str(list(x.shape)) for x in self.operands)
        return f"{self.op} {shapes} {self.attributes} with {self.outputs} outputs"

    def in_float16(self):
        halved = (x.astype("f2") if x is not None and x.dtype == "f4" else x for x in self.operands)
        return Case(self.op, *halved, outputs=self.outputs, **self.attributes)

    def feed(self):
        return {f"x{i}": x for i, x in enumerate(self.operands) if type(x) is np.ndarray}

    def model(self):
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.operands)]
        results = [f"y{i}" for i in range(self.outputs)]
        domain = "" if self.op in IN_STANDARD_DOMAIN else "com.microsoft"
        node = helper.make_node(self.op, names, results, "it", domain=domain, **self.attributes)
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed().items()
        ]
        constants = [
            numpy_helper.from_array(np.asarray(x), name)
            for name, x in zip(names, self.operands, strict=True)
            if isinstance(x, Known)
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        opsets = [helper.make_opsetid("", 14), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph([node], "case", inputs, outputs, constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def expected(self):
        """The outputs by the op's formula, in float64."""
        wide = (
            None if x is None else np.asarray(x, float if x.dtype.kind == "f" else None)
            for x in self.operands
        )
        return getattr(contrib_formulas, self.op)(*wide, **self.attributes)[: self.outputs]


def activations(n):
    x, bias = 3 * floats(2, n, 12), weights(12)
    yield from (Case(op, x) for op in ("Gelu", "FastGelu", "QuickGelu"))
    yield from (Case(op, x, bias) for op in ("BiasGelu", "FastGelu", "BiasSplitGelu"))
    yield Case("QuickGelu", x, alpha=1.0)
    yield Case("BiasAdd", x, bias, floats(2, n, 12))
    yield Case("BiasSoftmax", x, floats(2, 1, 12), axis=2, is_inner_broadcast=1)
    yield Case("BiasSoftmax", x, floats(n, 12), axis=2, is_inner_broadcast=0)
    yield Case("BiasSoftmax", x, floats(n, 12), axis=1, is_inner_broadcast=0)


def products(n):
    for flags in product((0, 1), repeat=4):
        a, b = floats(2, 3, n, 4), floats(2, 3, 4, 6)
        a, b = (x.swapaxes(2, 3) if flag else x for x, flag in ((a, flags[0]), (b, flags[1])))
        a, b = (np.moveaxis(x, 2, 0) if flag else x for x, flag in ((a, flags[2]), (b, flags[3])))
        names = ("transA", "transB", "transBatchA", "transBatchB")
        settings = dict(zip(names, flags, strict=True))
        yield Case("FusedMatMul", a.copy(), b.copy(), alpha=0.5, **settings)
    yield Case("FusedMatMul", floats(4), weights(n, 4), transA=1, transB=1)
    yield Case("TransposeMatMul", floats(2, n, 4), weights(6, 4), transB=1)
    yield Case("GemmFastGelu", floats(2, n, 4), weights(4, 6), weights(6))
    yield Case("GemmFastGelu", floats(n, 4), weights(4, 6))
    for names, parameters in [
        ("Relu Sigmoid Softplus Softsign Tanh", {}),
        ("Celu Elu LeakyRelu ThresholdedRelu", dict(activation_alpha=0.25)),
        ("Selu", dict(activation_alpha=0.25, activation_gamma=2.0)),
        (
            "HardSigmoid ParametricSoftplus ScaledTanh",
            dict(activation_alpha=0.4, activation_beta=0.6),
        ),
    ]:
        for name in names.split():
            operands = floats(n, 4), weights(6, 4), weights(6)
            yield Case("FusedGemm", *operands, transB=1, beta=2.0, activation=name, **parameters)
    conv, pads = (floats(2, 3, n + 2, 4), weights(5, 3, 3, 3), weights(5)), [1, 0, 1, 2]
    yield Case("FusedConv", *conv[:2], pads=pads)
    for name in ("HardSwish", "Relu", "Sigmoid", "Tanh"):
        yield Case("FusedConv", *conv, floats(2, 5, n + 2, 4), pads=pads, activation=name)
    for name, numbers in dict(Clip=[-0.5, 1.0], HardSigmoid=[0.2, 0.4], LeakyRelu=[0.1]).items():
        yield Case("FusedConv", *conv, pads=pads, activation=name, activation_params=numbers)
    yield Case("NhwcConv", floats(2, n + 2, 4, 3), weights(5, 3, 2, 3), weights(5), pads=pads)


def normalizations(n):
    x, (gamma, beta, bias) = floats(2, n, 12), weights(3, 12)
    yield Case("LayerNormalization", x, gamma, beta, epsilon=0.1)
    yield Case("SimplifiedLayerNormalization", x, gamma, epsilon=0.1)
    yield Case("SimplifiedLayerNormalization", x, weights(n, 12), axis=1, outputs=2)
    for skip in (floats(2, n, 12), floats(1, n, 12), floats(n, 12)):
        yield Case("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs=4)
        yield Case("SkipSimplifiedLayerNormalization", x, skip, gamma, bias, outputs=4)
    for op in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"):
        yield Case(op, x[0], x[1], gamma, epsilon=0.1)
    for kinds, mask, positions in [
        (None, None, None),
        (below(2, 2, n), below(2, 2, n), None),
        (below(2, 2, n), below(3, 2, n), below(n, 2, n)),
        (None, below(2, 2, n), below(n, 1, n)),
    ]:
        tables = weights(9, 12), weights(n + 2, 12), None if kinds is None else weights(2, 12)
        operands = below(9, 2, n), kinds, *tables, gamma, beta, mask, positions
        yield Case("EmbedLayerNormalization", *operands, outputs=3)
    image = floats(2, n, 3, 12)
    yield Case("GroupNorm", image, gamma, beta, groups=3, activation=1)
    yield Case(
        "GroupNorm", floats(2, 12, n, 3), gamma, beta, groups=4, activation=0, channels_last=0
    )
    for skip, added in ((floats(2, n, 3, 12), bias), (floats(2, 1, 1, 12), bias), (x[:, 0], None)):
        operands = image, gamma, beta, skip.copy(), added
        yield Case("SkipGroupNorm", *operands, groups=3, activation=1, outputs=2)


def positions(n):
    tables, ids = weights(2, n + 4, 4), below(n + 4, 2, n, dtype=np.int64)
    for interleaved, places in product((0, 1), (ids, ints([3], np.int64))):
        for x, settings in [
            (floats(2, n, 24), {}),
            (floats(2, 3, n, 8), {}),
            (floats(2, n, 24), dict(num_heads=2, rotary_embedding_dim=8)),
        ]:
            yield Case("RotaryEmbedding", x, places, *tables, interleaved=interleaved, **settings)
    lengths = [ints(length, np.int64).view(Known) for length in (n + 20, n + 25)]
    for both in (0, 1):
        settings = dict(max_distance=19, is_bidirectional=both)
        yield Case("RelativePositionBias", weights(12, 3), *lengths, **settings)


def paddings(queries, keys):
    """Masks of each form, for a batch of two. Every query sees the first key."""
    flags = below(2, 2, queries, keys)
    flags[..., 0] = 1
    ends = [keys, (keys + 1) // 2]
    return [None, flags, flags[:, 0].copy(), ints(ends), ints(ends + [0] * 6)]


def attentions(n):
    x, projection = floats(2, n, 6), (weights(6, 24), weights(24))
    for past, causal in product((None, floats(2, 2, 2, 3, 4)), (0, 1)):
        keys = n if past is None else n + 3
        settings = dict(num_heads=2, unidirectional=causal, outputs=2)
        for mask in [*paddings(n, keys), ints([keys, keys, 0, 0 if causal else keys // 2])]:
            yield Case("Attention", x, *projection, mask, past, **settings)
        for scale, zero in (
            (floats(), below(9, dtype="i1")),
            (floats(24), below(9, 24, dtype="i1")),
        ):
            operands = [below(256, 2, n, 6, dtype="u1"), below(64, 6, 24, dtype="i1").view(Known)]
            operands += [weights(24), np.array(0.01, "f"), np.array(scale / 50).view(Known)]
            operands += [ints([keys, 1]), ints(120, "u1"), zero.view(Known), past]
            yield Case("QAttention", *operands, **settings)
    added = floats(1, 2, n, n)
    yield Case("Attention", x, *projection, ints([n, 1]), None, added, num_heads=2, scale=0.2)
    yield Case("Attention", x, *projection, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    # These have queries that see only padding.
    mask = ints([[0] * n, [0] * (n // 2) + [1] * (n - n // 2)])
    for causal, value in product((0, 1), (-3.0, contrib_formulas.LOWEST)):
        settings = dict(num_heads=2, unidirectional=causal, mask_filter_value=value)
        yield Case("Attention", x, *projection, mask, **settings)


def multi_head_attentions(n):
    op, q, bias = "MultiHeadAttention", floats(2, n, 8), weights(28)
    for mask, added in product(paddings(n, 7), (None, floats(2, 1, n, 7))):
        yield Case(op, q, floats(2, 7, 8), floats(2, 7, 12), bias, mask, added, num_heads=2)
    for causal, added in product((0, 1), (None, floats(1, 2, n, n + 3))):
        operands = (
            q,
            *floats(2, 2, n, 8),
            None,
            paddings(n, n + 3)[2],
            added,
            *floats(2, 2, 2, 3, 4),
        )
        yield Case(op, *operands, num_heads=2, unidirectional=causal, scale=0.3, outputs=3)
    yield Case(op, q, floats(2, 2, 7, 4), floats(2, 2, 7, 4), weights(24), num_heads=2)
    yield Case(op, q, floats(2, 7, 2, 2, 4), num_heads=2)
    yield Case(op, floats(2, n, 2, 3, 4), num_heads=2)


def group_query(tokens, rows, last, total, *more, packed=False, known=True, **attributes):
    """A node with four heads of 16 in two groups, and `rows` rows of past or None."""
    batch, total = len(last), ints(total)
    new = floats(batch, tokens, 128)
    parts = [new, None, None] if packed else [x.copy() for x in np.split(new, [64, 96], 2)]
    past = [None, None] if rows is None else floats(2, batch, 2, rows, 16)
    operands = *parts, *past, ints(last), total.view(Known) if known else total, *more
    attributes = dict(num_heads=4, kv_num_heads=2, outputs=3) | attributes
    return Case("GroupQueryAttention", *operands, **attributes)


def group_query_attentions(n):
    tables = weights(2, 2 * n + 9, 8)
    for step in [
        (n, None, [n - 1, n // 3], n),  # A padded prompt.
        (n, n + 4, [n - 1, n // 2], n),  # A prompt, into a cache of fixed capacity.
        (1, n, [n, n // 2], n + 1),  # A token, for a cache that grows.
        (1, n + 4, [n // 2, n], n + 1),
        (n, 3, [n + 2], n + 3),  # Later tokens of a prompt.
        (n, n + 6, [n + 2], n + 3),
    ]:
        tokens, rows, last, total = step
        ids, added = below(n, len(last), tokens, dtype=np.int64), floats(1, 4, tokens, total)
        yield group_query(*step)
        yield group_query(*step, *tables, packed=True, do_rotary=1, scale=0.1)
        yield group_query(*step, *tables, ids, do_rotary=1, rotary_interleaved=1)
        yield group_query(*step, local_window_size=2)
        yield group_query(*step, causal=0)
        yield group_query(*step, None, None, None, added, softcap=0.5)
        yield group_query(*step, softcap=0.5, local_window_size=2)
        yield group_query(*step, None, None, None, None, weights(4))
        yield group_query(*step, None, None, None, added, weights(4), local_window_size=3)
        yield group_query(*step, smooth_softmax=1, softcap=2.0)
        yield group_query(*step, *tables, *[None] * 5, *weights(2, 16), do_rotary=1)
        if total <= (rows or 0) or (rows or 0) < tokens:
            yield group_query(*step, *tables, ids, known=False, do_rotary=1)


FAMILIES = [
    activations,
    products,
    normalizations,
    positions,
    attentions,
    multi_head_attentions,
    group_query_attentions,
]


def all_cases(length):
    """Every variant, for sequences of `length` tokens."""
    return [case for family in FAMILIES for case in family(length)]
