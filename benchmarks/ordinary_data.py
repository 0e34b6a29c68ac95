"""What ordinary data holds, and how a result on such data is judged, element by element.

An element's tolerance is how far it moves when each of its operands moves by a small share of its
own size. So an outlier or a NaN excuses nothing that does not read it, and zeros must stay zeros.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

KINDS = ("plain", "zeros", "mask", "integers", "outliers", "nan", "infinity")
WHOLE = ("mask", "integers")  # With these the weights are whole numbers too.
NOT_FINITE = ("nan", "infinity")

TOLERANCE = 1e-4  # The share by which operands are moved.
DRAWS = 3  # Each is tried in both directions, so that one of them crosses any kink nearby.
FLOOR = 1e-6  # For the ops of ERR_ABSOLUTELY.


def words(text: str) -> list[str]:
    return text.split()


DISCONTINUOUS = words(
    """ArgMax ArgMin Ceil Equal Floor Greater GreaterOrEqual Hardmax IsInf IsNaN Less LessOrEqual
    Mod NonMaxSuppression NonZero Round Shrink Sign ThresholdedRelu TopK Unique"""
)
NEVER_ROUND = DISCONTINUOUS + words(
    """Abs Cast CastLike CenterCropPad Clip Compress Concat ConstantOfShape DepthToSpace Dropout
    Expand Flatten Gather GatherElements GatherND GlobalMaxPool Identity Max MaxPool Min Neg Pad
    ReduceMax ReduceMin Relu Reshape Slice SpaceToDepth Split Squeeze Tile Transpose Trilu
    Unsqueeze Where"""
)
SUMS_OF_PRODUCTS = words("Add Conv ConvTranspose CumSum MatMul Mul ReduceL1 ReduceSum Sub Sum")
# Their usual formulas err by a share of 1, however small the result.
ERR_ABSOLUTELY = words(
    """Celu Cos Elu Erf Gelu HardSigmoid HardSwish LogSoftmax Mish NegativeLogLikelihoodLoss Selu
    Sigmoid Sin SoftmaxCrossEntropyLoss Softplus Swish Tanh"""
)
# Of these only the first input is data, and the others are settings.
READ_ONE = words("Pow Resize Upsample")


def as_kind(array: Array, kind: str, rng: np.random.Generator, outlier: float = 1e20) -> Array:
    """Turns random floats of about unit size into data of this kind."""
    few = np.zeros(array.shape, bool)
    if array.size:
        few.flat[rng.integers(0, array.size, 1 + array.size // 5000)] = True
    match kind:
        case "zeros":
            made = np.where(few | (rng.random(array.shape) < 0.03), array, 0)
        case "mask":
            made = ~few & (rng.random(array.shape) < rng.choice([0.5, 0.99]))
        case "integers":
            made = np.round(3 * array)
        case "outliers":
            made = np.where(few, np.copysign(np.float64(outlier), array), array)
        case "nan":
            made = np.where(few, np.nan, array)
        case "infinity":
            made = np.where(few, np.copysign(np.inf, array), array)
        case _:
            made = array
    return np.asarray(made, array.dtype)


def largest(array: Array) -> float:
    """The largest finite magnitude."""
    magnitudes = np.abs(array.astype(np.float32) if array.dtype.kind != "f" else array)
    most = float(magnitudes.max(initial=0))
    return most if np.isfinite(most) else float(magnitudes[np.isfinite(array)].max(initial=0))


def rounds(op: str, operands: Sequence[Array]) -> bool:
    """Whether the op may round on these exact operands. Sums of small integers may not."""
    if op not in SUMS_OF_PRODUCTS:
        return op not in NEVER_ROUND
    return not all(largest(x) <= 16 and np.array_equal(x, np.round(x)) for x in operands)


def own_errors(op: str, operands: Arrays) -> Arrays:
    """How far each operand is moved, to stand for the rounding inside the op."""
    names = list(operands)[:1] if op in READ_ONE else operands
    return {n: TOLERANCE * np.abs(operands[n]) for n in names if operands[n].dtype.kind == "f"}


def spread(
    run: Callable[[Arrays], Sequence[Array]],
    operands: Arrays,
    errors: Arrays,
    results: Sequence[Array],
    rng: np.random.Generator,
) -> list[Array]:
    """How far each element of the `results` of `run` moves, when operands move by about `errors`.

    It is infinite for an element that turns NaN or infinite, or ceases to be.
    """
    spreads = [np.zeros(result.shape, np.float32) for result in results]
    for _ in range(DRAWS):
        moves = {}
        for name, error in errors.items():
            share = rng.random(error.shape, np.float32) - 0.5
            moves[name] = np.where(np.isfinite(error), error, 0) * (
                share + np.copysign(0.75, share)
            )
        for sign in (1, -1):
            moved = {
                name: np.asarray(operands[name] + sign * move, operands[name].dtype)
                for name, move in moves.items()
            }
            for most, near, result in zip(spreads, run(operands | moved), results, strict=True):
                np.maximum(most, distance(near, result), out=most)
    return spreads


def with_rounding(op: str, result: Array, error: Array) -> Array:
    """Adds the error of rounding the op's result. Below the normal floats only an error is left."""
    finite = np.where(np.isfinite(result), np.abs(result), 0)
    floor = FLOOR if op in ERR_ABSOLUTELY else np.finfo(np.float32).tiny * (finite > 0)
    return np.asarray(error + TOLERANCE / 10 * finite + floor, np.float32)


def distance(got: Array, wanted: Array) -> Array:
    """NaN is near only NaN, and an infinity only itself."""
    same = (got == wanted) | ((got != got) & (wanted != wanted))
    if wanted.dtype.kind != "f":
        return np.where(same, 0, np.inf)
    apart = np.abs(got - wanted)
    return np.where(same, 0, np.where(np.isnan(apart), np.inf, apart))


def wrong(got: Array, wanted: Array, error: Array | float) -> Array:
    """Which elements are off by more than their `error`, or by TOLERANCE of the largest one."""
    return np.asarray(distance(got, wanted) > np.minimum(error, TOLERANCE * largest(wanted)))


def describe(got: Array, wanted: Array, faults: Array) -> str:
    first = tuple(np.argwhere(faults)[0].tolist())
    return f"{faults.sum()} of {faults.size} differ: {first} is {got[first]}, not {wanted[first]}"
