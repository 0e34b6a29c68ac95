"""Called by the extension for each array that is not NumPy's, or that it cannot read in place."""

import contextlib
import sys
from typing import Any

import numpy as np

_DLPACK_CUDA = 2
# DLPack's number for CUDA's legacy default stream, which a run waits for before it starts.
_DEFAULT_STREAM = 1


def _is_torch(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def _is_on_gpu(array: Any) -> bool:
    if _is_torch(array):
        return bool(array.is_cuda)
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == _DLPACK_CUDA


def _export(array: Any) -> object:
    """Exports a GPU array by DLPack, which makes the default stream wait for work on it."""
    if not _is_on_gpu(array):
        return array
    # PyTorch exports only the tensors of its current device.
    device = sys.modules["torch"].cuda.device(array.device) if _is_torch(array) else None
    with device or contextlib.nullcontext():
        try:
            return array.__dlpack__(stream=_DEFAULT_STREAM, max_version=(1, 0))
        except TypeError:  # It is from before DLPack 1.
            return array.__dlpack__(stream=_DEFAULT_STREAM)


def export_input(array: Any) -> object:
    """Exports an input, after applying any negation or zeroing that PyTorch has deferred."""
    if _is_torch(array):
        if array.is_neg() or array._is_zerotensor():
            array = array.clone()
        if array.requires_grad:
            array = array.detach()
    return _export(array)


def export_copy(array: Any) -> object:
    """Exports a row-major, aligned copy of an input, or returns None if none can be made."""
    if _is_torch(array):
        torch = sys.modules["torch"]
        if array.layout != torch.strided:
            return None
        return export_input(array.clone(memory_format=torch.contiguous_format))
    if _is_on_gpu(array):
        return _export(array.copy()) if hasattr(array, "copy") else None
    if hasattr(array, "__array__"):
        return np.asarray(array).copy()
    return np.from_dlpack(array).copy() if hasattr(array, "__dlpack__") else None


def export_output(array: Any) -> object:
    """Exports an output without copying it. After it is written, call `finish_output`."""
    return _export(array.detach() if _is_torch(array) and array.requires_grad else array)


def finish_output(array: Any) -> None:
    """A tensor with PyTorch's negation bit shows its bytes negated, so they must be negated too."""
    if _is_torch(array) and array.is_neg():
        array.detach().neg_()
