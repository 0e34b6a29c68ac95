"""A graph that grows one node at a time, and takes only nodes on which two runtimes must agree.

ONNX Runtime runs each node as it is offered, so a recipe sees real shapes and numbers. It also runs
it on operands that are moved by their errors, which gives each element of the result an error of
its own. A node with large errors is ill-conditioned, and is left out. So is a discontinuous op on
anything that was ever rounded. memfit has no say in what is kept.
"""

import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
import ordinary_data
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper
from ordinary_data import DISCONTINUOUS, NOT_FINITE, TOLERANCE, WHOLE, Array, largest, words

MOST_ERROR = 50 * TOLERANCE  # Of the largest magnitude.
MOST_MAGNITUDE = 1e4
OUTLIER = 1e6
MOST_ELEMENTS = 600_000

# ONNX leaves open what these make of NaN or infinity, or ONNX Runtime departs from it. The sweep
# has other oracles for them.
FINITE_ONLY = words(
    """ArgMax ArgMin Attention GlobalMaxPool LRN MaxPool ReduceMax ReduceMin Resize TopK Upsample"""
)


class Unfit(Exception):
    """The node does not suit its operands or the opset. The recipe ends there."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(eq=False)
class Value:
    name: str
    array: Array
    error: Array | None = None  # Of each element. None if it was never rounded.
    # The error that an exact sum takes on if a later factor is folded into its terms.
    latent_error: Array | None = None

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def port(self, shape: Sequence[int | str | None] | None) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, element, shape)


def session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Runs the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = False  # It trusts inferred shapes, some of which are wrong.
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@functools.cache
def signature(op: str, opset: int) -> tuple[list[str], set[str]]:
    """The names of the inputs and of the attributes, or none if the opset lacks the op."""
    if not onnx.defs.has(op, opset):
        return [], set()
    schema = onnx.defs.get_schema(op, opset)
    return [each.name for each in schema.inputs], set(schema.attributes)


class Graph(random.Random):
    """It is also the source of its recipes' choices."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice([9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22, 23, 23, 24])
        self.opset += self.randint(0, 3) * (self.opset == 24)
        self.kind = self.choice(["plain", *ordinary_data.KINDS])  # Of the data that is fed.
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[Value] = []
        self.constants: list[Value] = []
        self.values: list[Value] = []  # Those that recipes may pick, and the graph may give.
        self.captured: set[str] = set()
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def maybe(self, value: Any) -> Any:
        return value if self.chance(0.5) else None

    def axis(self, rank: int) -> int:
        require(rank > 0)
        return self.spell(self.randrange(rank), rank)

    def axes(self, rank: int) -> list[int]:
        require(rank > 0)
        return [self.spell(a, rank) for a in self.sample(range(rank), self.randint(1, rank))]

    def spell(self, axis: int, rank: int) -> int:
        return axis - rank if self.opset >= 11 and self.chance(0.3) else axis

    def name(self) -> str:
        self.names += 1
        return f"v{self.names}"

    def draw(self, shape: Sequence[int], dtype: DTypeLike = np.float32, scale: float = 1) -> Array:
        require(np.prod(shape) <= MOST_ELEMENTS)
        kind = np.dtype(dtype).kind
        if kind != "f":
            low, high = {"b": (0, 2), "u": (0, 10), "i": (-9, 10)}[kind]
            return np.asarray(self.numbers.integers(low, high, shape), dtype)
        array = np.asarray(self.numbers.standard_normal(shape, np.float32))
        with_ties = np.round(array * 2) / 2 if self.chance(0.15) else array
        return np.asarray(with_ties * scale, dtype)

    def data(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        array = self.draw(shape, dtype)
        if array.dtype.kind != "f":
            return array
        outlier = min(OUTLIER, float(np.finfo(array.dtype).max))
        return ordinary_data.as_kind(array, self.kind, self.numbers, outlier)

    def input(self, array: Array) -> Value:
        self.inputs.append(Value(self.name(), array))
        return self.inputs[-1]

    def constant(self, array: Any, dtype: DTypeLike | None = None) -> Value:
        self.constants.append(Value(self.name(), np.asarray(array, dtype)))
        return self.constants[-1]

    def given(self, array: Array, fed: float = 0.3) -> Value:
        return self.input(np.asarray(array)) if self.chance(fed) else self.constant(array)

    def weights(self, shape: Sequence[int], like: Value, scale: float = 1) -> Value:
        whole = self.kind in WHOLE and like.error is None
        array = self.data(shape, like.dtype) if whole else self.draw(shape, like.dtype, scale)
        return self.given(array, fed=0.1)

    def operand(self, shape: Sequence[int], dtype: DTypeLike) -> Value:
        """An earlier value of this type, or a new one."""
        old = [v for v in self.values if v.shape == list(shape) and v.dtype == dtype]
        return (
            self.choice(old) if old and self.chance(0.75) else self.given(self.data(shape, dtype))
        )

    def pick(self, suits: Callable[[Value], object] = lambda _: True, kinds: str = "fiub") -> Value:
        """Most often the latest that suits, so that chains form."""
        found = [v for v in self.values if v.dtype.kind in kinds and suits(v)]
        require(found)
        return found[-1] if self.chance(0.7) else self.choice(found)

    def __call__(self, op: str, *inputs: Value | None, **settings: Any) -> Value:
        return self.add(op, *inputs, **settings)[0]

    def add(
        self,
        op: str,
        *inputs: Value | None,
        results: int = 1,
        hidden: bool = False,
        captures: Sequence[Value] = (),
        **settings: Any,
    ) -> list[Value]:
        """A setting becomes an attribute or an input, as the opset has it.

        A hidden result may be huge or infinite, and is for its recipe alone. `captures` are what
        the node's subgraphs read.
        """
        operands, attributes = self._arrange(op, list(inputs), settings)
        names = [self.name() for _ in range(results)]
        node = helper.make_node(op, [v.name if v else "" for v in operands], names, **attributes)
        values = self._evaluate(node, list(dict.fromkeys(v for v in (*operands, *captures) if v)))
        for value in values:
            require(value.array.size <= MOST_ELEMENTS and value.rank <= 6)
            if not hidden:
                self._require_tame(value)
        self.nodes.append(node)
        self.captured |= {v.name for v in captures}
        if not hidden:
            self.values += values
        return values

    def _arrange(
        self, op: str, operands: list[Value | None], settings: dict[str, Any]
    ) -> tuple[list[Value | None], dict[str, Any]]:
        input_names, attribute_names = signature(op, self.opset)
        require(input_names)
        attributes = {}
        for key, setting in settings.items():
            if setting is None:
                continue
            if key in attribute_names:
                require(not isinstance(setting, list) or setting)
                attributes[key] = setting.item() if isinstance(setting, np.generic) else setting
            else:
                require(key in input_names)
                operands += [None] * (input_names.index(key) + 1 - len(operands))
                dtype = None if isinstance(setting, (np.ndarray, np.generic)) else np.int64
                operands[input_names.index(key)] = self.constant(setting, dtype)
        while operands[-1] is None:
            operands.pop()
        return operands, attributes

    def _evaluate(self, node: onnx.NodeProto, operands: list[Value]) -> list[Value]:
        ports = [v.port(v.shape) for v in operands]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        try:
            alone = session(self.wrap(helper.make_graph([node], "node", ports, outputs)))
            arrays = alone.run(None, {v.name: v.array for v in operands})
        except Exception as error:  # ONNX Runtime's have no narrower base.
            raise Unfit from error
        # Before opset 22, ONNX is of two minds about a last window that is all padding.
        require("Pool" not in node.op_type or alone.get_outputs()[0].shape == [*arrays[0].shape])
        values = [Value(*each) for each in zip(node.output, arrays, strict=True)]
        if node.op_type in FINITE_ONLY:  # Attention's fourth operand is its mask.
            require(all(np.isfinite(v.array).all() for v in operands if v.name in node.input[:3]))
        self._add_errors(node.op_type, alone, operands, values)
        return values

    def _add_errors(
        self,
        op: str,
        alone: onnxruntime.InferenceSession,
        operands: list[Value],
        values: list[Value],
    ) -> None:
        feed = {v.name: v.array for v in operands}
        errors = {v.name: v.error for v in operands if v.error is not None}
        if errors and op not in ("Shape", "Size"):
            require(op not in DISCONTINUOUS)
            require(all(v.dtype in (np.float32, np.float64) for v in values))
        rounds = op not in ordinary_data.NEVER_ROUND
        exact = not errors and not ordinary_data.rounds(op, list(feed.values()))
        if values[0].dtype.kind != "f" or not (rounds or errors):
            return
        require(values[0].dtype != np.float16)  # One of its roundings is past the tolerance.
        if rounds:
            errors |= {v.name: v.latent_error for v in operands if v.latent_error is not None}
            for name, own in ordinary_data.own_errors(op, feed).items():
                errors[name] = np.maximum(errors.get(name, 0), own)
        results = [v.array for v in values]

        def run(moved: dict[str, Array]) -> list[Array]:
            try:
                arrays: list[Array] = alone.run(None, moved)
            except Exception as error:  # A body's shapes may depend on the numbers.
                raise Unfit from error
            require([a.shape for a in arrays] == [a.shape for a in results])
            return arrays

        require(all(result.size <= MOST_ELEMENTS for result in results))
        spreads = ordinary_data.spread(run, feed, errors, results, self.numbers)
        for value, error in zip(values, spreads, strict=True):
            value.error = ordinary_data.with_rounding(op, value.array, error) if rounds else error
            if exact:
                value.error, value.latent_error = None, value.error

    def _require_tame(self, value: Value) -> None:
        most = largest(value.array)
        require(self.kind in NOT_FINITE or np.isfinite(value.array).all())
        require(
            most == 0 or 1e-6 < most < MOST_MAGNITUDE * (OUTLIER if self.kind == "outliers" else 1)
        )
        require(value.error is None or value.error.max(initial=0) <= MOST_ERROR * most)

    def wrap(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def finish(self) -> tuple[onnx.ModelProto, dict[str, Array], list[Value]]:
        """The model, its inputs and its outputs. Those are most ends, and a few other values."""
        read = {name for node in self.nodes for name in node.input} | self.captured
        outputs = [v for v in self.values if self.chance(0.04 if v.name in read else 0.95)]
        outputs = list(dict.fromkeys([*outputs, self.values[-1]]))
        self.shuffle(outputs)
        read |= {v.name for v in outputs}
        inputs = [v for v in self.inputs if v.name in read or self.chance(0.1)]
        nodes, initializers = [], []
        for value in self.constants:
            if value.name in read:
                tensor = numpy_helper.from_array(value.array, value.name)
                if self.chance(0.2):
                    nodes.append(helper.make_node("Constant", [], [value.name], value=tensor))
                else:
                    initializers.append(tensor)
        symbolic = 0.5 if self.chance(0.2) else 0
        ports = [v.port([f"n{n}" if self.chance(symbolic) else n for n in v.shape]) for v in inputs]
        ends = [v.port([None] * v.rank) for v in outputs]
        graph = helper.make_graph(nodes + self.nodes, "random", ports, ends, initializers)
        return self.wrap(graph), {v.name: v.array for v in inputs}, outputs
