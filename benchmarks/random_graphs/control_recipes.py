"""Recipes for branches and loops with random bodies, and for shapes that depend on data."""

import contextlib
from typing import Any

import numpy as np
import onnx
import tensor_recipes
from growing import Graph, Unfit, Value, require
from onnx import helper, numpy_helper
from ordinary_data import TOLERANCE

MOST_DEPTH = 3


class Body(Graph):
    """A subgraph. It reads the values of the graphs around it, and gets new inputs from them."""

    def __init__(self, outer: Graph) -> None:
        super().__init__(outer.getrandbits(32))
        self.outer, self.opset, self.kind = outer, outer.opset, outer.kind
        self.depth: int = outer.depth + 1 if isinstance(outer, Body) else 1
        require(self.depth <= MOST_DEPTH)
        self.values = list(outer.values)
        self.outside = list(outer.values)

    def name(self) -> str:
        return self.outer.name()

    def input(self, array: Any) -> Value:
        self.outside.append(self.outer.input(array))
        return self.outside[-1]

    def grow(self, x: Value, keeps_shape: bool = True) -> Value:
        """Adds a few nodes after `x`, and returns a new value of its type."""
        self.values.append(x)
        for _ in range(self.randint(0, 5)):
            with contextlib.suppress(Unfit):
                self.choice(IN_BODIES)(self)
        like = [v for v in self.values if v.dtype == x.dtype and v.rank == x.rank]
        return self("Identity", [v for v in like if v.shape == x.shape or not keeps_shape][-1])

    def captures(self) -> list[Value]:
        read = {name for node in self.nodes for name in node.input} | self.captured
        outside = self.outside + (self.outer.outside if isinstance(self.outer, Body) else [])
        return [v for v in outside if v.name in read]

    def proto(
        self, inputs: list[Value], outputs: list[Value], shaped: bool = False
    ) -> onnx.GraphProto:
        constants = [numpy_helper.from_array(v.array, v.name) for v in self.constants]
        ports = (
            [v.port(v.shape) for v in inputs],
            [v.port(v.shape if shaped else None) for v in outputs],
        )
        return helper.make_graph(self.nodes, self.name(), *ports, constants)


def changing(g: Graph, like: Value) -> Value:
    """An input of a loop's body. Later trips get other numbers, which may have been rounded."""
    own = TOLERANCE * np.abs(like.array)
    return Value(g.name(), like.array, own if like.error is None else np.maximum(own, like.error))


def add_error(result: Value, inner: Value, trips: int) -> None:
    """Counts the roundings inside a body, which moving the node's operands does not show."""
    if inner.error is not None and result.error is not None:
        result.error = result.error + trips * inner.error.max(initial=0)


def is_finite_float(value: Value) -> bool:
    return value.dtype == np.float32 and bool(np.isfinite(value.array).all())


def branch(g: Graph) -> None:
    x, keeps_shape = g.pick(is_finite_float), g.chance(0.8)
    truth = g.given(np.array(g.chance(0.5)), fed=0.8)
    bodies = [Body(g), Body(g)]
    ends = [body.grow(x, keeps_shape) for body in bodies]
    first, second = (body.proto([], [end]) for body, end in zip(bodies, ends, strict=True))
    captures = [v for body in bodies for v in body.captures()]
    result = g("If", truth, captures=captures, then_branch=first, else_branch=second)
    add_error(result, ends[not truth.array], 1)


def loop(g: Graph) -> None:
    """It ends by its count, or by a condition that its body computes."""
    x, trips, body = g.pick(is_finite_float), g.randint(1, 3), Body(g)
    count, going = Value(g.name(), np.array(0, np.int64)), Value(g.name(), np.array(True))
    carried = changing(g, x)
    end = body.grow(carried)
    if by_condition := g.chance(0.4):
        still = body("Less", count, body.given(np.array(trips - 1, np.int64), fed=0.8))
    else:
        still = body("Identity", going)
    ends = [end, body("Neg", end)][: g.randint(1, 2)]
    most = g.maybe(g.constant(5)) if by_condition else g.given(np.array(trips, np.int64), fed=0.8)
    proto = body.proto([count, going, carried], [still, *ends])
    settings: dict[str, Any] = {"results": len(ends), "captures": body.captures(), "body": proto}
    for result in g.add("Loop", most, g.constant(True), x, **settings):
        add_error(result, end, trips)


def scan(g: Graph) -> None:
    x, body = g.pick(lambda v: is_finite_float(v) and v.rank and 0 < v.shape[0] <= 8), Body(g)
    state = g.operand(x.shape[1:], np.float32)
    require(is_finite_float(state))
    carried, row = changing(g, state), changing(g, Value("", np.asarray(x.array[0])))
    end = body.grow(body(g.choice(["Add", "Max"]), carried, row))
    settings: dict[str, Any] = {
        "results": 2,
        "captures": body.captures(),
        "body": body.proto([carried, row], [end, body("Neg", end)], shaped=True),
        "num_scan_inputs": 1,
        "scan_input_directions": g.maybe([1]),
        "scan_output_directions": g.maybe([1]),
    }
    for result in g.add("Scan", state, x, **settings):
        add_error(result, end, x.shape[0])


def select(g: Graph) -> None:
    """A result whose extent is a count of the data."""
    x = g.pick(lambda v: v.rank and v.error is None and np.isfinite(v.array).all())
    kind = g.randrange(4)
    if kind == 0:
        g("NonZero", x)
    elif kind == 1:
        g("GatherND", x, g("Transpose", g("NonZero", g("Greater", x, g.constant(0, x.dtype)))))
    elif kind == 2:
        axis = g.axis(x.rank)
        g("Compress", x, g.input(g.draw([x.shape[axis]], bool)), axis=axis)
    else:
        require(x.array.size)
        g.add("Unique", x, results=g.randint(1, 4), sorted=g.maybe(0))


def suppress(g: Graph) -> None:
    """The end of a detector. The corners are whole numbers, so no overlap is near the threshold."""
    count, classes = g.randint(1, 40), g.randint(1, 3)
    corners = g.numbers.integers(0, 6, [1, count, 2])
    sizes = g.numbers.integers(1, 5, [1, count, 2])
    boxes = g.input(np.concatenate([corners, corners + sizes], 2).astype(np.float32))
    scores = g.numbers.permutation(classes * count).reshape(1, classes, count).astype(np.float32)
    chosen = g(
        "NonMaxSuppression",
        boxes,
        g.input(scores),
        max_output_boxes_per_class=[g.randint(1, 20)],
        iou_threshold=np.array([0.317], np.float32),
        score_threshold=g.maybe(np.array([g.randint(0, count) + 0.5], np.float32)),
    )
    g("Gather", boxes, g("Gather", chosen, g.constant(2), axis=1), axis=1)


RECIPES = [branch, loop, scan, select, select, suppress]
IN_BODIES = [*tensor_recipes.ELEMENTWISE * 2, *tensor_recipes.MOVES, *RECIPES[:4]]
IN_BODIES += [tensor_recipes.reduce, tensor_recipes.product]
