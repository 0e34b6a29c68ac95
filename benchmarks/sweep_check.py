"""Checks a case of the sweep on each kind of ordinary data, element by element.

ONNX Runtime gives the expected results. An element that differs from them is right only if it
matches onnx's reference evaluator in float64. A few ops need another oracle for NaN and infinity.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import memfit
import numpy as np
import onnx
import onnx.reference
import ordinary_data
from beside_ort import open_session
from ordinary_data import Array, Arrays
from sweep_cases import Case, Weight, write_model

Run = Callable[[Arrays], Sequence[Array]]


def in_float64(operands: Arrays, path: Path) -> Sequence[Array]:
    """`path` has the case with every operand fed."""
    wide = {n: x.astype(np.float64) if x.dtype == np.float32 else x for n, x in operands.items()}
    return list(onnx.reference.ReferenceEvaluator(str(path)).run(None, wide))


def max_pool(x: Array, run: Run) -> Array:
    """A NaN anywhere in a window wins, as in PyTorch. Both other oracles pass over some."""

    def any_in_window(mask: Array) -> Array:
        return np.asarray(run({"x0": mask.astype(x.dtype)})[0] > 0)

    maxima = np.where(any_in_window(x != -np.inf), run({"x0": x})[0], -np.inf)
    return np.where(any_in_window(np.isnan(x)), np.nan, maxima)


def to_integers(x: Array, dtype: np.dtype[Any]) -> Array:
    """ONNX leaves open what does not fit. These are the rules of docs/operators.md."""
    limits = np.iinfo(dtype)
    rest = np.fmod(np.where(np.isfinite(x), x, 0).astype(np.float64), 2.0**64)
    wrapped = np.abs(rest).astype(np.uint64).astype(dtype) * np.sign(rest).astype(dtype)
    return np.select([x == np.inf, x == -np.inf], [limits.max, limits.min], wrapped)


def own_oracle(
    case: Case, run: Run, operands: Arrays, path: Path, dtype: np.dtype[Any]
) -> list[Array]:
    """The only right result, for the ops that ONNX Runtime cannot judge. Otherwise none."""
    if "MaxPool" in case.op:
        return [max_pool(operands["x0"], run)]
    if case.op == "Cast" and dtype.kind == "i":
        return [to_integers(operands["x0"], dtype)]
    if case.op in ("ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "ScatterND"):  # It skips NaN.
        return [in_float64(operands, path)[0].astype(dtype)]
    return []


def faults_of(
    case: Case, got: Sequence[Array], run: Run, operands: Arrays, path: Path
) -> Iterator[str]:
    results = run(operands)
    settled = own_oracle(case, run, operands, path, results[0].dtype)
    results = settled or results
    if [(y.dtype, y.shape) for y in got] != [(y.dtype, y.shape) for y in results]:
        yield "the types of the outputs differ"
        return
    if all(np.array_equal(a, b, equal_nan=True) for a, b in zip(got, results, strict=True)):
        return
    spreads = None
    if ordinary_data.rounds(case.op, list(operands.values())):
        errors = ordinary_data.own_errors(case.op, operands)
        spreads = ordinary_data.spread(run, operands, errors, results, np.random.default_rng(0))

    def wrong(i: int, wanted: Array) -> Array:
        error = ordinary_data.with_rounding(case.op, wanted, spreads[i]) if spreads else 0
        return ordinary_data.wrong(got[i], wanted, error)

    for i, wanted in enumerate(results):
        faults = wrong(i, wanted)
        if faults.any() and not settled:
            faults &= wrong(i, in_float64(operands, path)[i].astype(wanted.dtype))
        if faults.any():
            yield ordinary_data.describe(got[i], wanted, faults)


def check(case: Case) -> Iterator[str]:
    """Yields what is wrong."""
    drawn = [o for o in case.operands if isinstance(o.value if isinstance(o, Weight) else o, tuple)]
    kinds = ordinary_data.KINDS if drawn and case.links == 1 else ["plain"]
    with tempfile.TemporaryDirectory() as folder:
        # The oracles are fed the weights too, so that those can be moved.
        all_fed = Path(folder, "all_fed.onnx")
        write_model(case, case.draw("plain"), all_fed, feeds_weights=True)
        session = open_session(all_fed, 1)
        for kind in kinds:
            operands, path = case.draw(kind), Path(folder, f"{kind}.onnx")
            fed = write_model(case, operands, path)
            got = memfit.Model(path, threads=1).run(fed)
            for fault in faults_of(case, got, lambda x: session.run(None, x), operands, all_fed):
                yield f"{case}, on {kind}: {fault}"
