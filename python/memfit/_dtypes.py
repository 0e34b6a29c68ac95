"""NumPy's dtypes for DLPack's types. Those that NumPy lacks come from ml_dtypes, if it is there."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

_INT, _UINT = 0, 1
_KINDS = {_INT: "i", _UINT: "u", 2: "f", 6: "b"}
# DLPack's code and bits for each type of ml_dtypes.
_EXTENSIONS = {
    "bfloat16": (4, 16),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
    "float4_e2m1fn": (17, 4),
    "int4": (_INT, 4),
    "uint4": (_UINT, 4),
    "int2": (_INT, 2),
    "uint2": (_UINT, 2),
}
_NAMES = {numbers: name for name, numbers in _EXTENSIONS.items()}


def dtype_of(code: int, bits: int) -> np.dtype[Any] | None:
    """The dtype of a DLPack type, or None if it needs ml_dtypes and that is missing or too old."""
    if (code, bits) not in _NAMES:
        return np.dtype(f"{_KINDS[code]}{bits // 8}")
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), _NAMES[code, bits])
    except (ImportError, AttributeError):
        return None
    return np.dtype(scalar)


def to_bits(array: object, is_input: bool) -> tuple[NDArray[Any], int, int] | None:
    """An array of ml_dtypes as plain integers, with the DLPack code and bits to pass them under."""
    if not isinstance(array, (np.ndarray, np.generic)) or array.dtype.name not in _EXTENSIONS:
        return None
    code, bits = _EXTENSIONS[array.dtype.name]
    if bits < 8:  # The C API takes these as bytes, with a signed integer's sign extended.
        code, bits = _INT if code == _INT else _UINT, 8
    elements = np.asarray(array)
    if is_input and code == _INT:
        elements = elements.astype(np.int8)
    if is_input:
        elements = np.require(elements, requirements=["C", "A"])
    return elements.view(f"u{bits // 8}"), code, bits


def from_bits(array: NDArray[Any], code: int, bits: int) -> NDArray[Any]:
    """Gives an output, which comes as unsigned integers, its type from ml_dtypes."""
    dtype = dtype_of(code, bits)
    if dtype is None:
        raise ImportError(
            f"an output is {_NAMES[code, bits]}, which NumPy lacks: install ml_dtypes 0.5 or "
            "later, or pass a tensor of that type to run_into"
        )
    # In ml_dtypes the high bits of a narrow integer are zeros, whatever its sign.
    return np.asarray(array & (2**bits - 1) if code == _INT else array).view(dtype)
