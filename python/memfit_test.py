"""Tests the Python package: packing, planning and running models."""

import gc
import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import memfit
import numpy as np
import onnx
import pytest


@pytest.fixture
def save(tmp_path):
    def write(text):
        path = tmp_path / "model.onnx"
        onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 20]>' + text), path)
        return path

    return write


@pytest.fixture
def path(save):
    return save("""g (float[N, 4] a, float[N, 4] b) => (float[N, 4] d, float[N, N] p) {
        d = Sub(a, b)  e = Neg(d)  t = Transpose(b)  p = MatMul(e, t) }""")


def operands(rows=3):
    return list(np.random.default_rng(rows).integers(-9, 9, (2, rows, 4)).astype(np.float32))


def assert_right(outputs, a, b):
    np.testing.assert_array_equal(outputs[0], a - b, strict=True)
    np.testing.assert_array_equal(outputs[1], (b - a) @ b.T, strict=True)


def table(count):
    random = np.random.default_rng(count)
    lower = random.integers(0, count, count)
    return lower, lower + random.integers(1, count // 3, count), random.integers(1, 1 << 20, count)


def test_pack_keeps_live_buffers_apart():
    lower, upper, size = table(200)
    pins = np.where(np.arange(200) == 7, 4096, -1)
    packing = memfit.pack(lower, upper, size, alignment=16, offset=pins, effort=0.01)
    start, end = packing.offsets, packing.offsets + size
    together = (lower[:, None] < upper) & (lower < upper[:, None])
    overlap = (start[:, None] < end) & (start < end[:, None])
    assert (together & overlap).sum() == 200  # Each with itself.
    assert packing.fits and packing.lower_bound <= packing.height == end.max()
    assert start[7] == 4096 and not (start % 16).any()


def test_pack_takes_gaps_hints_and_no_rows():
    assert memfit.pack([0, 2], [9, 4], 64, gaps=[(0, 2, 4, 0, 0)]).height == 64
    assert memfit.pack([0, 0], [1, 1], 8, hint=[8, 0]).offsets.tolist() == [8, 0]
    assert memfit.pack([0, 0], [1, 1], 8, hint=[0, 8]).offsets.tolist() == [0, 8]
    assert memfit.pack([], [], [], timeout=float("inf")).height == 0


def test_pack_says_what_does_not_fit():
    packing = memfit.pack([0, 0], [1, 1], 600, capacity="1KiB")
    assert (packing.status, packing.fits, packing.height) == ("infeasible", False, 1200)
    assert memfit.pack([0, 0], [1, 1], 8, offset=0).offsets.tolist() == [-1, -1]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"size": [1.5, 2]}, "size: these float64"),
        ({"size": np.array([1, 1 << 63], np.uint64)}, "size: these uint64"),
        ({"size": [1, -2]}, "buffer 1: size"),
        ({"upper": [1]}, r"upper: the shape is \(1,\), not \(2,\)"),
        ({"upper": None}, "`upper` is null"),
        ({"gaps": [(2, 0, 1, 0, 0)]}, "no buffer 2"),
        ({"gaps": [(0, 0, 1)]}, "gaps: the shape"),
        ({"capacity": "much"}, "capacity: .*much"),
        ({"threads": 1.5}, "threads: '1.5'"),
    ],
)
def test_pack_refuses(change, message):
    with pytest.raises(memfit.InvalidError, match=message):
        memfit.pack(**{"lower": [0, 0], "upper": [1, 1], "size": [1, 2], **change})


def test_another_thread_runs_during_a_pack_and_can_interrupt_it():
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        memfit.pack(*table(900), alignment=np.arange(900) % 97 + 1, timeout=120)
    signal.signal(signal.SIGUSR1, previous)
    assert time.monotonic() - start < 120


def test_ports(path):
    model = memfit.Model(path)
    assert model.inputs[1] == memfit.Port("b", np.dtype(np.float32), ("N", 4))
    assert [port.name for port in model.outputs] == ["d", "p"]


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_runs_by_position_and_by_name(path, rows):
    a, b = operands(rows)
    model = memfit.Model(path, goal="memory", threads=2)
    assert_right(model.run([a, b]), a, b)
    assert_right(model.run({"b": b, "a": a}), a, b)


def test_takes_strided_read_only_and_dlpack_inputs(path):
    class Foreign:
        def __dlpack__(self, **options):
            return b.__dlpack__(**options)

    a, b = operands()
    model = memfit.Model(path)
    assert_right(model.run([np.asfortranarray(a), b[::-1]]), a, b[::-1])
    records = np.zeros(a.shape, "u1,f4")
    records["f1"] = a
    shifted = np.frombuffer(b"?" + b.tobytes(), np.float32, offset=1).reshape(b.shape)
    assert_right(model.run([records["f1"], shifted]), a, b)
    a.flags.writeable = False
    assert_right(model.run([a, Foreign()]), a, b)


@pytest.mark.parametrize("name", ["bool", "int8", "uint16", "int64", "float16", "double"])
@pytest.mark.parametrize("shape", ["", "[2]"])
def test_an_output_has_bytes_of_its_own(save, name, shape):
    model = memfit.Model(save(f"g ({name}{shape} x) => ({name}{shape} y) {{ y = Identity(x) }}"))
    x = np.ones(model.inputs[0].shape, name)
    (y,) = model.run(x)
    assert model.inputs[0].dtype == x.dtype and not np.shares_memory(x, y)
    np.testing.assert_array_equal(y, x, strict=True)


def test_outputs_are_not_copied_and_outlive_the_model(path):
    a, b = operands()
    model = memfit.Model(path)
    outputs = model.run([a, b])
    model.run([b, a])
    del model
    gc.collect()
    assert_right(outputs, a, b)
    assert outputs[0].flags.writeable and not outputs[0].flags.owndata


def test_run_into_uses_the_callers_bytes(path):
    a, b = operands()
    d, p = np.empty((3, 4), np.float32), np.empty((3, 3), np.float32)
    model = memfit.Model(path)
    model.run_into([a, b], {"p": p, "d": d})
    assert_right([d, p], a, b)
    with pytest.raises(memfit.InvalidError, match="overlaps"):  # A copy of either would not.
        model.run_into([a, b], [a, p])
    for unfit in p.T, np.broadcast_to(p, p.shape):
        with pytest.raises(TypeError, match="output 1"):
            model.run_into([a, b], [d, unfit])


def test_threads_share_a_model(path):
    model = memfit.Model(path)
    with ThreadPoolExecutor(4) as pool:
        cases = [operands(1 + i % 5) for i in range(200)]
        for case, outputs in zip(cases, pool.map(model.run, cases), strict=True):
            assert_right(outputs, *case)


def test_plan_agrees_with_the_command_and_can_be_saved(path, tmp_path):
    saved = tmp_path / "plan.binpb"
    plan = memfit.plan(path, dims={"N": 64}, threads=1, save=saved)
    command = [os.environ["MEMFIT"], "plan", path, "--dim=N=64", "--threads=1", "--json"]
    figures = json.loads(subprocess.check_output(command))
    assert vars(plan) == {key: figures.get(key, 0) for key in vars(plan)}
    assert_right(memfit.Model(saved).run(operands(64)), *operands(64))
    assert memfit.plan(path, max_dims={"N": 64}, threads=1) == plan


def test_errors_are_exceptions(path, save):
    a, b = operands()
    model = memfit.Model(path)
    for kind, message, call in [
        (FileNotFoundError, "missing.onnx", lambda: memfit.Model("missing.onnx")),
        (memfit.NoFitError, "budget", lambda: memfit.plan(path, dims={"N": 64}, budget="1KiB")),
        (ValueError, "memory, speed", lambda: memfit.Model(path, goal="size")),
        (ValueError, "no option 'gaol'", lambda: memfit.Model(path, gaol="memory")),
        (ValueError, "no device 'tpu'", lambda: memfit.Model(path, device="tpu")),
        (memfit.Error, "cuda:999", lambda: memfit.Model(path, device="cuda:999", tf32=True)),
        (ValueError, "N=-1", lambda: memfit.Model(path, dims={"N": -1})),
        (ValueError, "2 inputs", lambda: model.run(a)),
        (ValueError, r"not \['a', 'c'\]", lambda: model.run({"a": a, "c": b})),
        (ValueError, "float64", lambda: model.run([a, b.astype(float)])),
        (ValueError, "input 1: .*not supported", lambda: model.run([a, b.astype(complex)])),
        (TypeError, "input 1, a list", lambda: model.run([a, b.tolist()])),
        (TypeError, "input 0, a NoneType", lambda: model.run([None, b])),
    ]:
        with pytest.raises(kind, match=message):
            call()
    assert_right(model.run([a, b]), a, b)
    with pytest.raises(memfit.UnsupportedError, match="StringNormalizer"):
        memfit.plan(save("g (float[2, 2] x) => (float y) { y = StringNormalizer(x) }"))
