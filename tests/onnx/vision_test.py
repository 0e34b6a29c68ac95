"""Tests the ops of vision and detection against formulas, at larger sizes and in corners."""

import itertools

import numpy as np
import onnx
import pytest

RANDOM = np.random.default_rng(19)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def tap_weights(at, extent, mode, padding, aligned=0):
    """Returns the weight of each pixel of an axis, on a new last axis, for the coordinates `at`."""
    weights = np.zeros((*at.shape, extent))
    for step in {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[mode]:
        pixel = (np.rint(at) if mode == "nearest" else np.floor(at)).astype(int) + step
        d = np.abs(at - pixel)
        cubic = np.where(
            d <= 1, 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d**3 - 5 * d**2 + 8 * d - 4)
        )
        weight = {"nearest": np.ones_like(d), "linear": 1 - d, "cubic": cubic}[mode]
        how = {"border": "edge", "reflection": "reflect" if aligned else "symmetric"}.get(
            padding, "constant"
        )
        padded = np.pad(np.arange(1, extent + 1), 1000, how)
        weights += weight[..., None] * (padded[pixel + 1000, None] == np.arange(1, extent + 1))
    return weights


def grid_sample(x, grid, mode, padding, aligned):
    points = grid.reshape(len(x), -1, x.ndim - 2)
    result = np.broadcast_to(x[:, None], (len(x), points.shape[1], *x.shape[1:]))
    for i, extent in enumerate(x.shape[:1:-1]):
        at = ((points[..., i] + 1) * (extent - aligned) - (1 - aligned)) / 2
        result = np.einsum(
            "np...i,npi->np...", result, tap_weights(np.float64(at), extent, mode, padding, aligned)
        )
    return result.swapaxes(1, 2).reshape(*x.shape[:2], *grid.shape[1:-1]).astype(x.dtype)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    "image, points, aligned, dtype",
    [
        ((3, 3, 9, 14), (37, 41), 0, np.float32),
        ((2, 77, 5, 4), (7, 19), 1, np.float32),
        ((1, 2, 1, 4, 5), (3, 5, 7), 1, np.float32),
        ((2, 2, 6), (19,), 0, np.float32),
        ((1, 2, 4, 5), (6, 7), 0, np.float64),
    ],
)
def test_grid_sample(nodes, mode, padding, image, points, aligned, dtype):
    x, grid = dtype(normal(*image)), dtype(2 * normal(image[0], *points, len(points)))
    settings = f'mode = "{mode}", padding_mode = "{padding}", align_corners = {aligned}'
    made = nodes(f"y = GridSample <{settings}> (x, g)", "x g")
    report = made.check(
        "--threads=3",
        x=x,
        g=grid,
        expected=[grid_sample(x, grid, mode, padding, aligned)],
        tolerance=1e-4,
    )
    assert dtype == np.float64 or "reference_steps" not in report


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_point_that_is_far_away_or_nan_reads_the_padding(nodes, dtype):
    x = dtype([[[[1, 2], [3, 4]]]])
    grid = dtype([[[[np.inf, np.inf], [-np.inf, 6e4], [np.nan, np.nan]]]])
    made = nodes('y = GridSample <padding_mode = "border"> (x, g)', "x g")
    made.check(x=x, g=grid, expected=[dtype([[[[4, 3, 1]]]])])
    made = nodes('y = GridSample <mode = "bicubic"> (x, g)', "x g", opset=16)
    made.check(x=x * dtype(np.inf), g=grid, expected=[np.zeros((1, 1, 1, 3), dtype)])


ROIS = np.float32(
    [[1.2, 0.7, 11.3, 9.1], [-39.3, -7.1, 145.2, 30.9], [3.1, 3.2, 3.3, 3.6], [40, 40, 50, 50]]
)
IMAGES = np.int64([1, 0, 1, 0])
BINS = "output_height = 2, output_width = 3, spatial_scale = 0.5"


def bin_weights(start, size, bins, ratio, extent):
    """Returns the mean weight of each pixel of an axis in each of a region's bins."""
    count = ratio or int(np.ceil(size / bins))
    at = start + (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count) * size / bins
    inside = (at >= -1) & (at <= extent)
    return (tap_weights(at, extent, "linear", "border") * inside[..., None]).mean(1)


@pytest.mark.parametrize("opset, ratio", [(10, 2), (10, 0), (16, 0)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_roi_align(nodes, opset, ratio, dtype):
    x, expected = dtype(normal(2, 75, 6, 7)), []
    for roi, image in zip(ROIS / 2 - 0.5 * (opset >= 16), IMAGES, strict=True):
        width, height = np.maximum(roi[2:] - roi[:2], opset < 16)
        weights = bin_weights(roi[1], height, 2, ratio, 6), bin_weights(roi[0], width, 3, ratio, 7)
        expected.append(np.einsum("chw,ih,jw->cij", x[image], *weights))
    made = nodes(f"y = RoiAlign <{BINS}, sampling_ratio = {ratio}> (x, r, i)", "x r i", opset)
    made.check(x=x, r=dtype(ROIS), i=IMAGES, expected=[dtype(expected)], tolerance=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sample_outside_the_image_is_a_zero_for_the_maximum(nodes, dtype):
    made = nodes(f'y = RoiAlign <{BINS}, mode = "max"> (x, r, i)', "x r i")
    made.check(x=dtype(normal(2, 5, 6, 7) - 2), r=dtype(ROIS), i=IMAGES, tolerance=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wild_regions_take_no_time_and_give_zeros(nodes, dtype):
    rois = dtype([[-1e30, -1e30, 1e30, 1e30], [0, 0, np.inf, np.inf], [np.nan] * 4, [3, 3, 0, 0]])
    made, x = nodes("y = RoiAlign(x, r, i)", "x r i"), np.ones((1, 2, 4, 4), dtype)
    made.check(x=x, r=rois, i=np.zeros(4, np.int64), expected=[np.zeros((4, 2, 1, 1), dtype)])
    assert "out of range" in made.error("run", x=x, r=rois, i=np.arange(4))


def test_max_roi_pool(nodes):
    x = np.arange(2 * 20, dtype=np.float32).reshape(2, 1, 4, 5)
    rois = np.float32([[0, 0, 0, 8, 6], [1, 5, 2, 13, 4], [0, 20, 20, 30, 30]])
    expected = np.float32([[[[7, 9], [17, 19]]], [[[29, 0], [34, 0]]], [[[0, 0], [0, 0]]]])
    made = nodes("y = MaxRoiPool <pooled_shape = [2, 2], spatial_scale = 0.5> (x, r)", "x r")
    made.check(x=x, r=rois, expected=[expected])


@pytest.mark.parametrize("group, offset_group", [(1, 1), (2, 3)])
def test_deform_conv(nodes, group, offset_group):
    x, w, b = normal(2, 24, 7, 9), normal(6, 24 // group, 3, 2), normal(6)
    offsets, mask = 2 * normal(2, offset_group, 3, 2, 2, 3, 8), normal(2, offset_group, 3, 2, 3, 8)
    rows = offsets[:, :, :, :, 0] + (
        np.arange(3)[:, None, None, None] + 2 * np.arange(3)[:, None] - 1
    )
    columns = offsets[:, :, :, :, 1] + (2 * np.arange(2)[:, None, None] + np.arange(8))
    weights = tap_weights(rows, 7, "linear", "zeros"), tap_weights(columns, 9, "linear", "zeros")
    split = x.reshape(2, offset_group, -1, 7, 9)
    samples = np.einsum(
        "ngchw,ngabijh,ngabijw,ngabij->ngcabij", split, *weights, mask, optimize=True
    )
    sums = np.einsum(
        "ngkp,gmk->ngmp", samples.reshape(2, group, -1, 24), w.reshape(group, 6 // group, -1)
    )
    settings = f"group = {group}, offset_group = {offset_group}, "
    settings += "strides = [2, 1], dilations = [1, 2], pads = [1, 0, 0, 1]"
    made = nodes(f"y = DeformConv <{settings}> (x, w, o, b, m)", "x o m", w=w, b=b)
    expected = np.float32(sums.reshape(2, 6, 3, 8) + b[:, None, None])
    inputs = {"x": x, "o": offsets.reshape(2, -1, 3, 8), "m": mask.reshape(2, -1, 3, 8)}
    assert "reference_steps" not in made.check(expected=[expected], tolerance=1e-4, **inputs)


def suppress(boxes, scores, most, iou, least):
    rows = []
    for image, label in np.ndindex(scores.shape[:2]):
        low, high = (
            np.minimum(boxes[image, :, :2], boxes[image, :, 2:]),
            np.maximum(boxes[image, :, :2], boxes[image, :, 2:]),
        )
        areas, kept = (high - low).prod(1), []
        for i in np.argsort(-scores[image, label], kind="stable"):
            shared = (
                (np.minimum(high[kept], high[i]) - np.maximum(low[kept], low[i])).clip(0).prod(1)
            )
            if (
                scores[image, label, i] > least
                and not (shared / (areas[kept] + areas[i] - shared) > iou).any()
            ):
                kept.append(i)
        rows += [(image, label, i) for i in kept[:most]]
    return np.int64(rows).reshape(-1, 3)


@pytest.mark.parametrize("most, least", [(2**63 - 1, -1), (21, 0.5), (0, 0), (-3, 0), (5, 100)])
@pytest.mark.parametrize("as_data", [False, True])
def test_non_max_suppression(nodes, most, least, as_data):
    boxes, scores = normal(2, 700, 4), normal(2, 5, 700).round(1)
    boxes[:, 3, 1] = scores[:, :, 5] = np.nan
    limits = {"m": np.int64([most]), "i": np.float32([0.3]), "t": np.float32([least])}
    fed, constants = (limits, {}) if as_data else ({}, limits)
    made = nodes("y = NonMaxSuppression(b, s, m, i, t)", " ".join(["b", "s", *fed]), **constants)
    expected = suppress(boxes, scores, max(most, 0), limits["i"], limits["t"])
    made.check("--threads=3", b=boxes, s=scores, expected=[expected], **fed)


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_suppression_of_few_boxes(nodes, count, dtype):
    made = nodes("y = NonMaxSuppression(b, s, m)", "b s", m=np.int64(9))
    boxes = dtype([[[0, 0, 1, 1], [2, 2, 3, 3]]])[:, :count]
    expected = np.int64([[0, 0, 1], [0, 0, 0]])[:count]
    made.check(b=boxes, s=dtype([[[-np.inf, -1]]])[..., :count], expected=[expected])


@pytest.mark.parametrize("ordered", [0, 1])
@pytest.mark.parametrize(
    "x, axis",
    [
        (RANDOM.integers(0, 50, (20, 30)) + 2**62, None),
        (RANDOM.integers(0, 2, (2, 40, 2)).astype(np.int8), 1),
        (np.float16([np.nan, 1, -np.inf, np.nan, 1, 0]), None),
        (np.array([True, False, True]), None),
        (np.zeros(0, np.float32), None),
    ],
)
def test_unique(nodes, ordered, x, axis):
    made = nodes(f"y, i, j, c = Unique <sorted = {ordered} {', axis = -2' if axis else ''}> (x)")
    made.proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in "ijc")
    onnx.save(made.proto, made.path)
    y, first, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(first)) if ordered else first.argsort()
    expected = [y.take(order, axis), first[order], order.argsort()[inverse.ravel()], counts[order]]
    made.check(x=x, expected=expected, tolerance=0)


@pytest.mark.parametrize(
    "condition, kept", [([0, 1], [1]), ([1, 0, 1, 1, 1], [0, 2]), ([0, 0, 0], []), ([], [])]
)
def test_compress(nodes, condition, kept):
    x = normal(2, 3)
    nodes("y = Compress <axis = 1> (x, c)", "x c").check(
        x=x, c=np.array(condition, bool), expected=[x[:, kept]]
    )


def test_col2im(nodes):
    x, padded = normal(2, 3, 2, 3, 4, 5), np.zeros((2, 3, 8, 9), np.float32)
    for i, j in np.ndindex(2, 3):
        padded[:, :, i : i + 7 : 2, 2 * j : 2 * j + 5] += x[:, :, i, j]
    text = "y = Col2Im <strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]> (x, i, b)"
    nodes(text, i=[5, 8], b=[2, 3]).check(x=x.reshape(2, 18, 20), expected=[padded[:, :, 1:6, :8]])


def test_max_unpool_puts_the_maxima_back(nodes):
    x, window = normal(2, 3, 4, 6), "<kernel_shape = [2, 2], strides = [2, 2]>"
    maxima = x.reshape(2, 3, 2, 2, 3, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)
    made = nodes(f"p, i = MaxPool {window} (x) y = MaxUnpool {window} (p, i)")
    made.check(x=x, expected=[x * (x == maxima)])


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_lp_pool(nodes, p, dtype):
    x = dtype(100 * normal(1, 2, 7, 6))
    powers = np.abs(np.float64(x)) ** p
    padded = np.pad(powers, [(0, 0), (0, 0), (1, 1), (0, 1)])
    sums = sum(
        padded[:, :, i : i + 7 : 2, j : j + 5 : 2] for i, j in itertools.product(range(3), repeat=2)
    )
    tolerance = 1e-3 if dtype == np.float16 else 1e-5
    window = "kernel_shape = [3, 3], strides = [2, 2], pads = [1, 0, 0, 0], ceil_mode = 1"
    made = nodes(f"y = LpPool <p = {p}, {window}> (x)")
    made.check(x=x, expected=[dtype(sums ** (1 / p))], tolerance=tolerance)
    expected = dtype(powers.sum((2, 3), keepdims=True) ** (1 / p))
    nodes(f"y = GlobalLpPool <p = {p}> (x)").check(x=x, expected=[expected], tolerance=tolerance)


@pytest.mark.parametrize(
    "text, x, other, message",
    [
        ("GridSample(x, c)", (1, 1, 2, 2), normal(1, 2, 2, 3), "'grid' has the shape"),
        ("GridSample(x, c)", (1, 1, 0, 2), normal(1, 2, 2, 2), "has no pixels"),
        (
            "MaxRoiPool <pooled_shape = [2]> (x, c)",
            (1, 1, 2, 2),
            normal(1, 5),
            "2 positive numbers",
        ),
        ("DeformConv(x, c, x)", (1, 1, 2, 2), normal(1, 1, 1, 1), "'offset' has the shape"),
        ("NonMaxSuppression(x, c)", (1, 3, 4), normal(1, 1, 2), "'boxes' has the shape"),
        ("Col2Im(x, c, c)", (1, 4, 2), [2, 2], "does not hold"),
        ("MaxUnpool <kernel_shape = [2]> (x, c)", (1, 1, 1), [[[2]]], "out of range"),
        ("GlobalLpPool <p = 0> (x)", (1, 1, 2), 0, "must be positive"),
    ],
)
def test_bad_operands_are_refused(nodes, text, x, other, message):
    assert message in nodes(f"y = {text}", c=other).error("run", x=normal(*x))
