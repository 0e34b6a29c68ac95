"""Model and plan(): loading, planning and running a graph."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _memfit
from ._dtypes import dtype_of
from ._errors import InvalidError
from ._options import format_options


class Array(Protocol):
    """A NumPy array, a PyTorch tensor, or anything else that speaks DLPack."""

    def __dlpack_device__(self) -> Any: ...


Arrays = Array | Sequence[Array] | Mapping[str, Array]
Path = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The flags of `memfit run`. One that is left out or None has its default."""

    goal: Literal["speed", "memory"] | None
    budget: int | str | None
    threads: int | None
    memory: Literal["auto", "static", "dynamic", "no-reuse"] | None
    device: str | None
    tf32: bool | None
    seed: int | None
    dims: Mapping[str, int] | None
    max_dims: Mapping[str, int] | None
    prepare: bool | None  # Whether the load packs the weights. The default is True.


@dataclass(frozen=True)
class Port:
    """An input or output with its declared type, if any. An extent is a count, a symbol or None."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class Plan:
    """The figures of `memfit plan`. They omit `dynamic_values`, whose shapes have no bound."""

    arena_bytes: int
    lower_bound_bytes: int
    no_reuse_bytes: int
    weight_bytes: int
    working_bytes: int
    dynamic_values: int


def _port(name: bytes, code: int, bits: int, extents: list[tuple[int, bytes]]) -> Port:
    if bits == 0:
        return Port(os.fsdecode(name), None, None)
    shape = tuple(count if count >= 0 else os.fsdecode(text) or None for count, text in extents)
    return Port(os.fsdecode(name), dtype_of(code, bits), shape)


def _in_order(arrays: Any, ports: Sequence[Port]) -> Sequence[Array]:
    if isinstance(arrays, (list, tuple)):
        return arrays
    if not isinstance(arrays, (dict, Mapping)):
        return (arrays,)
    found = [arrays[port.name] for port in ports if port.name in arrays]
    if not len(found) == len(ports) == len(arrays):
        raise InvalidError(f"the graph has {[port.name for port in ports]}, not {list(arrays)}")
    return found


class Model:
    """An ONNX model, a memfit graph or a saved plan. Any number of threads may run it at once."""

    def __init__(self, path: Path, **options: Unpack[Options]) -> None:
        rest: dict[str, Any] = dict(options)
        extents = [
            f"{flag}={symbol}={count}"
            for key, flag in (("dims", "dim"), ("max_dims", "max-dim"))
            for symbol, count in (rest.pop(key, None) or {}).items()
        ]
        self._model = _memfit.Model(os.fsencode(path), format_options(**rest) + extents)
        self.inputs = tuple(_port(*each) for each in self._model.ports(False))
        self.outputs = tuple(_port(*each) for each in self._model.ports(True))

    def plan(self, save: Path | None = None) -> Plan:
        """The memory of a run, with each symbol at its `dims` or `max_dims`. Reads no weights."""
        return Plan(*self._model.plan(None if save is None else os.fsencode(save)))

    def run(self, inputs: Arrays = ()) -> list[NDArray[Any]]:
        """Takes one array, a list in the graph's order, or a dict. Gives outputs in that order."""
        return self._model.run(_in_order(inputs, self.inputs))

    def run_into(self, inputs: Arrays, outputs: Arrays) -> None:
        """Like `run`, but writes the outputs into the caller's arrays."""
        self._model.run_into(_in_order(inputs, self.inputs), _in_order(outputs, self.outputs))


def plan(path: Path, *, save: Path | None = None, **options: Unpack[Options]) -> Plan:
    """The memory that a graph will need, without running it. `save` writes the plan to a file."""
    options["prepare"] = False
    return Model(path, **options).plan(save)
