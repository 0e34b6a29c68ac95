"""The interpreter exits cleanly, whatever its daemon threads are doing with memfit."""

import subprocess
import sys

import onnx
import pytest

PRELUDE = """
import atexit, os, sys, threading, time
import numpy as np
{before_import}
import memfit

path, x = sys.argv[1], np.ones((1, 8, 32, 32), np.float32)
model = memfit.Model(path, threads=2)

class Slow:  # Gives up the GIL inside a call of the extension.
    def __dlpack__(self, **options):
        time.sleep(0.001)
        return x.__dlpack__(**options)

def fail():
    try:
        model.run([])
    except memfit.Error:
        pass

def keep_doing(work):
    def loop():
        while True:
            started.set()
            work()
    started = threading.Event()
    threading.Thread(target=loop, daemon=True).start()
    started.wait()
    time.sleep(0.05)
"""


@pytest.fixture
def python(tmp_path):
    path = tmp_path / "model.onnx"
    text = """<ir_version: 9, opset_import: ["" : 20]> g (float[1, 8, 32, 32] x) => (y) {
        y = Conv<strides = [2, 2]>(x, x) }"""
    onnx.save(onnx.parser.parse_model(text), path)

    def run(program, before_import=""):
        program = PRELUDE.format(before_import=before_import) + program
        line = [sys.executable, "-c", program, path]
        done = subprocess.run(line, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize(
    "work",
    [
        "model.run(x)",
        "model.run(Slow())",
        "model.run_into(x, np.empty((1, 1, 1, 1), np.float32))",
        "memfit.Model(path).run(x)",
        "memfit.plan(path)",
        "fail()",
        "memfit.pack(n := np.arange(900), n + n * n % 300 + 1, n**3 % 9973 + 1,"
        " alignment=n % 97 + 1, timeout=np.inf)",
    ],
)
def test_exit_beside_daemon_threads(python, work):
    program = f"for _ in range(2): keep_doing(lambda: {work})\nprint('done')\nsys.exit(7)"
    assert python(program) == (7, "done\n", "")


def test_a_long_run_does_not_hold_up_the_exit(python, tmp_path):
    text = """<ir_version: 9, opset_import: ["" : 20]> g (float[4096, 4096] x) => (y)
        <int64 trips = {1000}> { y = Loop(trips, , x) <body = b (i, go, a) => (on, p) {
            on = Identity(go)  p = MatMul(a, a) }> }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    program = """
model.plan()
keep_doing(lambda: model.run(np.zeros((4096, 4096), np.float32)))
print("done")
sys.exit(7)"""
    assert python(program) == (7, "done\n", "")


def test_an_exit_handler_may_wait_for_a_thread_that_runs_a_model(python):
    handler = """
asked, answered = threading.Event(), threading.Event()
atexit.register(lambda: (asked.set(), answered.wait()))"""
    program = """
def answer():
    asked.wait()
    print(model.run(x)[0].item())
    answered.set()
threading.Thread(target=answer, daemon=True).start()"""
    assert python(program, before_import=handler) == (0, "8192.0\n", "")


def test_the_exiting_thread_may_run_a_model_to_the_last(python):
    program = """
class Last:
    def __del__(self, model=model, x=x, write=os.write):
        write(1, b"%d" % model._model.run([x])[0].item())
last = Last()"""
    assert python(program) == (0, "8192", "")


def test_clearing_the_exit_handlers_stops_no_thread(python):
    program = """
atexit._clear()
thread = threading.Thread(target=lambda: print(model.run(x)[0].item()))
thread.start()
thread.join()"""
    assert python(program) == (0, "8192.0\n", "")
