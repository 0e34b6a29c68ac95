from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

def pack(
    columns: Sequence[NDArray[np.int64] | None],
    gaps: NDArray[np.int64],
    options: Sequence[str],
    offsets: NDArray[np.int64],
    on_main_thread: bool,
    /,
) -> tuple[Literal["optimal", "feasible", "infeasible", "unknown"], int, int]: ...

class Model:
    def __init__(self, path: bytes, options: Sequence[str], /) -> None: ...
    def ports(self, outputs: bool, /) -> list[tuple[bytes, int, int, list[tuple[int, bytes]]]]: ...
    def plan(self, path: bytes | None) -> tuple[int, int, int, int, int, int]: ...
    def run(self, inputs: Sequence[object], /) -> list[NDArray[Any]]: ...
    def run_into(self, inputs: Sequence[object], outputs: Sequence[object], /) -> None: ...
