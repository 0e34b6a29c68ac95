"""Tests other libraries' arrays: state that DLPack omits, and its stream synchronisation."""

import sys
import types

import memfit
import numpy as np
import onnx
import pytest

X = np.float32([[1, -2], [3, 4]])


@pytest.fixture
def model(tmp_path):
    text = """<ir_version: 9, opset_import: ["" : 20]>
        g (float[2, 2] x) => (float[2, 2] y) { y = Add(x, x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    return memfit.Model(tmp_path / "model.onnx")


class Foreign:
    """Speaks DLPack alone, and notes the stream that each export is asked for."""

    def __init__(self, data, device=1):
        self.data, self.device, self.streams = data, device, []

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        return self.data.__dlpack__(max_version=max_version)


class Unversioned(Foreign):
    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)


class Lazy(Foreign):
    """As much of a PyTorch tensor as memfit uses. Its values are `sign` times its bytes."""

    is_cuda = requires_grad = False
    layout = "strided"

    def __init__(self, data, sign=1):
        super().__init__(data)
        self.sign = sign

    def is_neg(self):
        return self.sign < 0

    def _is_zerotensor(self):
        return self.sign == 0

    def clone(self, memory_format=None):
        return Lazy((self.data * self.sign).copy("C" if memory_format else "K"))

    def detach(self):
        return self

    def neg_(self):
        self.data *= -1


@pytest.mark.parametrize("kind", [Foreign, Unversioned])
@pytest.mark.parametrize("device, stream", [(1, None), (2, 1)])
def test_the_producer_of_a_cuda_array_is_told_the_default_stream(model, kind, device, stream):
    x, y = kind(X, device), kind(np.empty_like(X), device)
    model.run_into(x, y)
    np.testing.assert_array_equal(y.data, 2 * X)
    assert x.streams == y.streams == [stream]


def test_a_copy_on_the_gpu_gets_the_handshake_too(model):
    x, copy = Foreign(X.T, device=2), Foreign(X.T.copy(), device=2)
    x.copy = lambda: copy
    np.testing.assert_array_equal(model.run(x)[0], 2 * X.T)
    assert copy.streams == [1]


def test_a_strided_array_with_only_dlpack_is_copied(model):
    class Strided(Foreign):
        def __dlpack__(self, **options):
            return self.data.__dlpack__(**options)

    np.testing.assert_array_equal(model.run(Strided(X.T))[0], 2 * X.T)


@pytest.fixture
def fake_torch(monkeypatch):
    torch = types.SimpleNamespace(Tensor=Lazy, strided="strided", contiguous_format="C")
    monkeypatch.setitem(sys.modules, "torch", torch)


@pytest.mark.parametrize("sign", [1, -1, 0])
@pytest.mark.parametrize("data", [X, X.T])
def test_an_input_is_read_by_its_values_and_not_its_bytes(model, fake_torch, data, sign):
    np.testing.assert_array_equal(model.run(Lazy(data, sign))[0], 2 * sign * data)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_output_is_written_by_its_values(model, fake_torch, sign):
    y = Lazy(np.empty_like(X), sign)
    model.run_into(X, y)
    np.testing.assert_array_equal(y.data * sign, 2 * X)
