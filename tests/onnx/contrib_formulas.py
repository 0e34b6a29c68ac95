"""ONNX Runtime's float ops in NumPy. Each function has an op's name, inputs and attributes, and
returns all its outputs."""

import math

import numpy as np

LOWEST = float(np.finfo(np.float32).min)


def plus(x, *terms):
    return x + sum(term for term in terms if term is not None)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def Gelu(x):
    return [x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2]


def BiasGelu(x, bias):
    return Gelu(x + bias)


def FastGelu(x, bias=None):
    x = plus(x, bias)
    return [x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2]


def QuickGelu(x, alpha=1.702):
    return [x * sigmoid(alpha * x)]


def BiasSplitGelu(x, bias):
    left, right = np.split(x + bias, 2, -1)
    return [left * Gelu(right)[0]]


def BiasAdd(x, bias, skip):
    return [x + bias + skip]


def BiasSoftmax(x, bias, axis, is_inner_broadcast):
    return [softmax((x + bias).reshape(*x.shape[:axis], -1)).reshape(x.shape)]


def GemmFastGelu(x, w, bias=None):
    return FastGelu(x @ w, bias)


def FusedMatMul(a, b, alpha=1, transA=0, transB=0, transBatchA=0, transBatchB=0):
    def turned(x, batch, last):
        x = np.moveaxis(x, 0, -2) if batch else x
        return x.swapaxes(-1, -2) if last and x.ndim > 1 else x

    return [alpha * turned(a, transBatchA, transA) @ turned(b, transBatchB, transB)]


TransposeMatMul = FusedMatMul

ACTIVATIONS = {
    None: lambda x: x,
    "Celu": lambda x, a: np.where(x > 0, x, a * np.expm1(x / a)),
    "Clip": np.clip,
    "Elu": lambda x, a: np.where(x > 0, x, a * np.expm1(x)),
    "HardSigmoid": lambda x, a, b: np.clip(a * x + b, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x, a: np.where(x > 0, x, a * x),
    "ParametricSoftplus": lambda x, a, b: a * np.logaddexp(0, b * x),
    "Relu": lambda x: np.maximum(x, 0),
    "ScaledTanh": lambda x, a, b: a * np.tanh(b * x),
    "Selu": lambda x, a, g: g * np.where(x > 0, x, a * np.expm1(x)),
    "Sigmoid": sigmoid,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Tanh": np.tanh,
    "ThresholdedRelu": lambda x, a: np.where(x > a, x, 0),
}


def FusedGemm(a, b, c, activation, alpha=1, beta=1, transA=0, transB=0, **parameters):
    y = FusedMatMul(a, b, alpha, transA, transB)[0] + beta * c
    return [ACTIVATIONS[activation](y, *(parameters[name] for name in sorted(parameters)))]


def FusedConv(x, w, b=None, z=None, *, pads, activation=None, activation_params=()):
    x = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
    y = plus(np.einsum("nchwij,mcij->nhwm", windows, w), b).transpose(0, 3, 1, 2)
    return [ACTIVATIONS[activation](plus(y, z), *activation_params)]


def NhwcConv(x, w, b, pads):
    y = FusedConv(np.moveaxis(x, 3, 1), np.moveaxis(w, 3, 1), b, pads=pads)[0]
    return [np.moveaxis(y, 1, 3)]


def normalized(x, epsilon, axes=-1, centred=True):
    mean = x.mean(axes, keepdims=True) * centred
    inverse = 1 / np.sqrt(((x - mean) ** 2).mean(axes, keepdims=True) + epsilon)
    return (x - mean) * inverse, mean, inverse


def LayerNormalization(x, scale, bias, epsilon=1e-5):
    return [normalized(x, epsilon)[0] * scale + bias]


def SimplifiedLayerNormalization(x, scale, axis=-1, epsilon=1e-5):
    y, _, inverse = normalized(x, epsilon, tuple(range(axis % x.ndim, x.ndim)), centred=False)
    return [y * scale, inverse]


def SkipLayerNormalization(x, skip, gamma, beta=None, bias=None, epsilon=1e-12, centred=True):
    total = plus(x, skip, bias)
    y, mean, inverse = normalized(total, epsilon, centred=centred)
    return [plus(y * gamma, beta), mean, inverse, total]


def SkipSimplifiedLayerNormalization(x, skip, gamma, bias=None, epsilon=1e-12):
    return SkipLayerNormalization(x, skip, gamma, None, bias, epsilon, centred=False)


def EmbedLayerNormalization(ids, kinds, words, places, segments, gamma, beta, mask, positions):
    total = words[ids] + places[np.arange(ids.shape[1]) if positions is None else positions]
    total += 0 if kinds is None else segments[kinds]
    lengths = (ids * 0 if mask is None else mask == 1).sum(1)
    return [normalized(total, 1e-12)[0] * gamma + beta, lengths, total]


def GroupNorm(x, gamma, beta, groups, activation, channels_last=1):
    x = x if channels_last else np.moveaxis(x, 1, 3)
    y = normalized(x.reshape(*x.shape[:3], groups, -1), 1e-5, (1, 2, 4))[0]
    y = y.reshape(x.shape) * gamma + beta
    y = y * sigmoid(y) if activation else y
    return [y if channels_last else np.moveaxis(y, 3, 1)]


def SkipGroupNorm(x, gamma, beta, skip, bias, **attributes):
    total = plus(x, skip[:, None, None] if skip.ndim == 2 else skip, bias)
    return [*GroupNorm(total, gamma, beta, **attributes), total]


def RelativePositionBias(table, queries, keys, max_distance, is_bidirectional):
    count = len(table) // (1 + is_bidirectional)
    exact = count // 2
    offsets = np.arange(keys) - np.arange(queries)[:, None]
    distance = abs(offsets) if is_bidirectional else np.maximum(-offsets, 0)
    share = np.log(np.maximum(distance, 1) / exact) / np.log(max_distance / exact)
    far = np.minimum(exact + (share * (count - exact)).astype(int), count - 1)
    buckets = np.where(distance < exact, distance, far) + is_bidirectional * count * (offsets > 0)
    return [table.reshape(1, -1, len(table))[:, :, buckets]]


def by_head(x, heads):
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def merged(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def rotated(x, positions, cos, sin, interleaved):
    half = cos.shape[1]
    first = np.arange(half) * (1 + interleaved)
    second = first + (1 if interleaved else half)
    pairs = (x[..., first] + 1j * x[..., second]) * (cos + 1j * sin)[positions][:, None]
    y = x.copy()
    y[..., first], y[..., second] = pairs.real, pairs.imag
    return y


def RotaryEmbedding(x, positions, cos, sin, interleaved, num_heads=0, rotary_embedding_dim=0):
    heads = by_head(x, num_heads or x.shape[-1] // (2 * cos.shape[1]))
    if positions.ndim < 2:
        positions = positions + np.arange(heads.shape[2])[None]
    y = rotated(heads, positions, cos, sin, interleaved)
    return [y if x.ndim == 4 else merged(y)]


def unpadded(mask, batch, keys):
    if mask.ndim > 1:
        return mask.reshape(batch, 1, -1, keys) > 0
    bounds = mask[:, None, None, None]
    starts = bounds[batch:] if len(mask) == 2 * batch else 0
    return (np.arange(keys) < bounds[:batch]) & (np.arange(keys) >= starts)


def MultiHeadAttention(
    q, k=None, v=None, bias=None, mask=None, added=None, past_k=None, past_v=None, *,
    num_heads, scale=0, unidirectional=0, mask_filter_value=-10000,
):  # fmt: skip
    if k is None:
        q, k, v = q.transpose(3, 0, 2, 1, 4)
    elif v is None:
        k, v = k.transpose(3, 0, 2, 1, 4)
    if bias is not None:
        for_q, for_k, for_v = np.split(bias, [q.shape[2], 2 * q.shape[2]])
        q, k, v = (q + for_q, k, v) if k.ndim == 4 else (q + for_q, k + for_k, v + for_v)
    q, k, v = (by_head(x, num_heads) for x in (q, k, v))
    if past_k is not None:
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    queries, keys = q.shape[2], k.shape[2]
    hidden = 0 if mask is None else np.where(unpadded(mask, len(q), keys), 0, mask_filter_value)
    if unidirectional:
        hidden = np.where(np.tri(queries, keys, keys - queries), hidden, LOWEST)
    scores = q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5)
    return [merged(softmax(plus(scores, hidden, added)) @ v), k, v]


def Attention(x, w, bias, mask=None, past=None, added=None, qkv_hidden_sizes=None, **attributes):
    cuts = np.cumsum(qkv_hidden_sizes[:2]) if qkv_hidden_sizes else 3
    parts = np.split(x @ w + bias, cuts, 2)
    pasts = () if past is None else past
    y, k, v = MultiHeadAttention(*parts, None, mask, added, *pasts, **attributes)
    return [y] if qkv_hidden_sizes else [y, np.stack([k, v])]


def QAttention(x, w, bias, x_scale, w_scale, mask, x_zero, w_zero, past, **attributes):
    x, w = (x.astype(float) - x_zero) * x_scale, (w.astype(float) - w_zero) * w_scale
    return Attention(x, w, bias, mask, past, **attributes)


def GroupQueryAttention(
    q, k, v, past_k, past_v, last, total, cos=None, sin=None, ids=None, added=None, sink=None,
    k_scale=None, v_scale=None, q_norm=None, k_norm=None, *, num_heads, kv_num_heads, causal=1,
    do_rotary=0, rotary_interleaved=0, local_window_size=-1, scale=0, softcap=0, smooth_softmax=0,
):  # fmt: skip
    if k is None:
        size = q.shape[2] // (num_heads + 2 * kv_num_heads)
        q, k, v = np.split(q, [num_heads * size, -kv_num_heads * size], 2)
    q, k, v = by_head(q, num_heads), by_head(k, kv_num_heads), by_head(v, kv_num_heads)
    batch, _, tokens, size = q.shape
    rows = (last * 0 if total == tokens else last + 1 - tokens)[:, None] + np.arange(tokens)
    if q_norm is not None:
        q = normalized(q, 1e-6, centred=False)[0] * q_norm
        k = normalized(k, 1e-6, centred=False)[0] * k_norm
    if do_rotary:
        places = rows if ids is None else ids[0, 0] + rows if total == tokens else ids
        q, k = (rotated(x, places, cos, sin, rotary_interleaved) for x in (q, k))

    def present(past, new):
        past = new[:, :, :0] if past is None else past
        cache = np.pad(past, [(0, 0), (0, 0), (0, max(total - past.shape[2], 0)), (0, 0)])
        for b in range(batch):
            if total > past.shape[2]:
                cache[b, :, rows[b, 0] :] = 0
            cache[b, :, rows[b, 0] : rows[b, 0] + tokens] = new[b]
        return cache

    k, v = present(past_k, k), present(past_v, v)
    keys, values = (x[:, :, :total].repeat(num_heads // kv_num_heads, 1) for x in (k, v))
    scores = q @ keys.swapaxes(2, 3) * (scale or size**-0.5)
    scores = plus(softcap * np.tanh(scores / softcap) if softcap else scores, added)
    ago = rows[:, None, :, None] - np.arange(total)
    seen = (np.arange(total) <= last[:, None, None, None]) & ((ago >= 0) | (not causal))
    if softcap or smooth_softmax or sink is not None:  # Padding has the last real token's window.
        ago = np.minimum(rows, last[:, None])[:, None, :, None] - np.arange(total)
    weights = np.exp(scores) * (seen & ((ago < local_window_size) | (local_window_size < 0)))
    extra = smooth_softmax if sink is None else np.exp(sink)[:, None, None]
    weights /= np.maximum(weights.sum(3, keepdims=True) + extra, 1e-300)
    return [merged(weights @ values), k, v]
