"""Tests --max-dim on graphs that accept only some extents."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(20)

# One step of a decoder, whose mask is as long as the cache and the new tokens together.
ATTEND = """
g (float[new, 8] x, float[past, 8] cache, float[1, total] mask)
  => (float[?, 8] y, float[?, 8] kept) {
  kept = Concat <axis = 0> (cache, x)
  keys = Transpose(kept)
  scores = MatMul(x, keys)
  masked = Add(scores, mask)
  weights = Softmax(masked)
  y = MatMul(weights, kept)
}"""

# A skip connection around a pool, which needs sides that are multiples of 8.
SKIP = """
g (float[1, 2, h, w] x) => (float[1, 4, ?, ?] y) <float[4] scales = {1, 1, 8, 8}> {
  small = MaxPool <kernel_shape = [8, 8], strides = [8, 8]> (x)
  large = Resize(small, "", scales)
  y = Concat <axis = 1> (x, large)
}"""


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(
    ("bounds", "steps"),
    [
        ("new=150 past=200 total=200", [(0, 150), (50, 150), (199, 1), (93, 107)]),
        ("total=200", [(0, 200), (199, 1), (77, 123)]),
        ("new=150 past=200", [(0, 150), (200, 150), (200, 1)]),
    ],
)
def test_the_figure_holds_where_one_extent_is_a_sum(model, bounds, steps):
    made, flags = model(ATTEND), [f"--max-dim={bound}" for bound in bounds.split()]
    most = made.report("plan", *flags)["max_working_bytes"]
    for past, new in steps:
        feeds = {"x": floats(new, 8), "cache": floats(past, 8), "mask": floats(1, past + new)}
        assert made.check(*flags, **feeds, tolerance=1e-4)["working_bytes"] <= most


def test_the_figure_holds_where_extents_are_multiples(model):
    made, flags = model(SKIP), ("--max-dim=h=100", "--max-dim=w=61")
    plan = made.report("plan", *flags)
    assert plan["working_bytes"] == made.report("plan", "--dim=h=96", "--dim=w=56")["working_bytes"]
    for height, width in ((96, 56), (8, 8), (40, 56)):
        report = made.check(*flags, x=floats(1, 2, height, width))
        assert report["working_bytes"] <= plan["max_working_bytes"]


def test_a_dimension_that_nothing_bounds_is_named(model):
    assert "--max-dim w=N" in model(SKIP).error("plan", "--max-dim=h=100")
