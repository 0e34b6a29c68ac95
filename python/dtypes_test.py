"""Tests inputs and outputs of the types that NumPy lacks."""

import sys

import memfit
import ml_dtypes
import numpy as np
import onnx
import pytest

FLOAT8S = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
NAMES = ["bfloat16", *FLOAT8S, "float4_e2m1fn", "int4", "uint4", "int2", "uint2"]


@pytest.fixture
def cast(tmp_path):
    def load(source, target):
        number = onnx.helper.np_dtype_to_tensor_dtype
        x = onnx.helper.make_tensor_value_info("x", number(np.dtype(source)), ["N"])
        y = onnx.helper.make_tensor_value_info("y", number(np.dtype(target)), ["N"])
        node = onnx.helper.make_node("Cast", ["x"], ["y"], to=number(np.dtype(target)))
        graph = onnx.helper.make_graph([node], "g", [x], [y])
        onnx.save(onnx.helper.make_model(graph), tmp_path / "model.onnx")
        return memfit.Model(tmp_path / "model.onnx")

    return load


def numbers(name):
    unsigned = name.startswith("u") or name.endswith("fnu")
    return np.float32([1, 2, 2, 1, 1] if unsigned else [1, -2, 0, -1, 1])


@pytest.mark.parametrize("name", NAMES)
def test_arrays_of_ml_dtypes_are_read(cast, name):
    model, x = cast(name, np.float32), numbers(name)
    assert model.inputs[0].dtype == getattr(ml_dtypes, name)
    np.testing.assert_array_equal(model.run(x.astype(name))[0], x)
    np.testing.assert_array_equal(model.run(x.astype(name)[::2])[0], x[::2])


@pytest.mark.parametrize("name", NAMES)
def test_arrays_of_ml_dtypes_are_returned_and_written(cast, name):
    model, x = cast(np.float32, name), numbers(name)
    (y,) = model.run(x)
    assert (y.dtype, y.tobytes()) == (np.dtype(name), x.astype(name).tobytes())
    written = np.empty_like(y)
    model.run_into(x, written)
    np.testing.assert_array_equal(written.astype(np.float32), x)


def test_another_type_of_the_same_width_is_refused(cast):
    with pytest.raises(ValueError, match="bfloat16"):
        cast("bfloat16", np.float32).run(np.zeros(2, np.uint16))


def test_without_ml_dtypes_a_model_loads_and_its_output_says_what_is_missing(cast, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    assert cast("bfloat16", np.float32).inputs[0] == memfit.Port("x", None, ("N",))
    model = cast(np.float32, "bfloat16")
    with pytest.raises(ImportError, match="bfloat16.*install ml_dtypes"):
        model.run(np.float32([1]))
