"""pack(): offsets for buffers with known sizes and lifetimes."""

import threading
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _memfit
from ._errors import InvalidError
from ._options import format_options


@dataclass(frozen=True, eq=False)
class Packing:
    """`offsets` is the lowest packing found, even above the capacity; -1 if pins clash."""

    offsets: NDArray[np.int64]
    status: Literal["optimal", "feasible", "infeasible", "unknown"]
    height: int
    lower_bound: int

    @property
    def fits(self) -> bool:
        return self.status in ("optimal", "feasible")


def _integers(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.size and (
        array.dtype.kind not in "iu" or array.dtype == np.uint64 and array.max() >> 63
    ):
        raise InvalidError(f"{name}: these {array.dtype} values are not signed 64-bit integers")
    if array.ndim and array.shape != shape:
        raise InvalidError(f"{name}: the shape is {array.shape}, not {shape}")
    return np.require(np.broadcast_to(array, shape), np.int64, ["C", "A"])


def pack(
    lower: ArrayLike,
    upper: ArrayLike,
    size: ArrayLike,
    *,
    alignment: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    hint: ArrayLike | None = None,
    gaps: ArrayLike | None = None,
    capacity: int | str | None = None,
    minimize: bool = False,
    effort: float = 1.0,
    timeout: float | None = None,
    threads: int | None = None,
) -> Packing:
    """Gives each buffer an offset such that no two hold the same byte at the same time.

    Buffer i has size[i] bytes, from time lower[i] up to but not including upper[i]. A column other
    than `lower` may be one number for all. `offset` pins buffers and `hint` suggests offsets, where
    they are not negative. A row of `gaps` is (buffer, lower, upper, window_lower, window_upper):
    for that time the buffer holds only that window of its bytes.

    With a `capacity`, such as 4096 or "1MiB", the search ends at the first fit, unless `minimize`.
    `effort` scales the work repeatably, and `timeout` replaces it with seconds.
    """
    rows = (np.size(lower),)
    named = dict(lower=lower, upper=upper, size=size, alignment=alignment, offset=offset, hint=hint)
    columns = [
        None if each is None else _integers(name, each, rows) for name, each in named.items()
    ]
    if gaps is None or np.size(gaps) == 0:
        gaps = np.empty((0, 5))
    options = format_options(
        capacity=capacity,
        minimize=minimize,
        effort=effort,
        timeout=None if timeout is None else "inf" if timeout == np.inf else f"{timeout:f}s",
        threads=_memfit.usable_cores() if threads is None else threads,
    )
    offsets = np.empty(rows, np.int64)
    table = _integers("gaps", gaps, (*np.shape(gaps)[:1], 5))
    on_main_thread = threading.current_thread() is threading.main_thread()
    return Packing(offsets, *_memfit.pack(columns, table, options, offsets, on_main_thread))
