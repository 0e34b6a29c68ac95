"""Tests the resident memory and the threads of a process that uses memfit, as Linux counts them."""

import multiprocessing
import resource
import threading
import time
from pathlib import Path

import memfit
import numpy as np
import onnx.parser
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")

SOFTMAXES = """g (float[n, 2048] x) => (float[1, 1] y) {
  a = Softmax<axis = 0>(x)  b = Softmax<axis = 1>(a)  c = Softmax<axis = 0>(b)
  y = ReduceSum(c) }"""
NEGATION = "g (float[n] x) => (float[n] y) { y = Neg(x) }"


@pytest.fixture
def save(tmp_path):
    def write(graph, **weights):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {graph}')
        for name, array in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return write


def figure(file, key):
    return int(Path("/proc/self", file).read_text().split(f"\n{key}:")[1].split()[0])


def resident_mib():
    return figure("status", "RssAnon") >> 10


def ones(*shape):
    return np.ones(shape, np.float32)


def wait_until(condition, work=lambda: time.sleep(0.05)):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        work()


def in_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize("rows", ["8", "rows"])
@pytest.mark.parametrize("options", [{}, {"budget": "16MiB"}])
def test_a_worker_has_threads_and_shares_weights_that_never_ran(save, rows, options):
    def work():
        before = figure("smaps_rollup", "Private_Dirty")
        assert (model.run(ones(8, 2048))[0] == 2048).all()
        assert figure("smaps_rollup", "Private_Dirty") - before < 8 << 10
        assert figure("status", "Threads") > 1

    graph = f"g (float[{rows}, 2048] x) => (float[{rows}, 4096] y) {{ y = MatMul(x, w) }}"
    model = memfit.Model(save(graph, w=ones(2048, 4096)), threads=2, **options)
    in_fork(work)


@pytest.mark.parametrize("elements", [1 << 12, 1 << 18, 1 << 25])
@pytest.mark.parametrize("drops_model", [False, True])
def test_dropped_outputs_go_back_though_no_run_follows(save, elements, drops_model):
    model, x = memfit.Model(save(NEGATION), threads=1), ones(elements)
    before = resident_mib()
    outputs = [model.run(x) for _ in range((1 << 25) // elements)]
    assert resident_mib() > before + 100
    if drops_model:
        del model
    del outputs[1 if len(outputs) > 1 else 0 :]
    wait_until(lambda: resident_mib() < before + 32)


def test_a_child_gives_back_its_own_outputs(save):
    def work():
        before = resident_mib()
        assert len([model.run(x) for _ in range(128)]) == 128
        wait_until(lambda: resident_mib() < before + 32)

    model, x = memfit.Model(save(NEGATION), threads=1), ones(1 << 18)
    assert len([model.run(x) for _ in range(16)]) == 16  # The parent's scavenger is running.
    in_fork(work)


def test_arenas_of_ended_threads_go_back(save):
    model, x = memfit.Model(save(SOFTMAXES), threads=1), ones(2048, 2048)
    model.run(x)
    before = resident_mib()
    threads = [threading.Thread(target=lambda: [model.run(x) for _ in range(3)]) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    wait_until(lambda: resident_mib() < before + 8)


def test_an_arena_that_one_input_grew_shrinks(save):
    model, large = memfit.Model(save(SOFTMAXES), threads=1), ones(8192, 2048)
    before = resident_mib()
    model.run(large)
    assert resident_mib() > before + 48
    wait_until(lambda: resident_mib() < before + 16, lambda: model.run(large[:8]))


def test_steady_runs_fault_no_pages_in(save):
    model, x = memfit.Model(save(NEGATION), threads=1), ones(1 << 22)
    model.run(x)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(25):  # Long enough for two rounds of scavenging.
        model.run(x)
        time.sleep(0.1)
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 1000


def test_threads_are_shared_and_end_with_the_models(save):
    def work():
        models = [memfit.Model(path, threads=2 + i % 2) for i in range(20)]
        assert all(model.run(ones(1 << 18))[0][0] == -1 for model in models)
        assert figure("status", "Threads") == 3
        models.clear()
        wait_until(lambda: figure("status", "Threads") == 1)

    path = save(NEGATION)
    in_fork(work)


def test_options_that_cannot_be_met_fail_at_load(save):
    with pytest.raises(memfit.NoFitError, match="the least that would do is"):
        memfit.Model(save(NEGATION), dims={"n": 4096}, budget=1)
    with pytest.raises(memfit.InvalidError, match="no dimension 'm'"):
        memfit.Model(save(NEGATION), dims={"m": 1})


def test_planning_reads_no_weights(tmp_path):
    def work():
        before = figure("status", "VmHWM")
        assert memfit.plan(path).weight_bytes >= 1 << 28
        assert figure("status", "VmHWM") - before < 64 << 10

    path = tmp_path / "graph.txtpb"
    path.write_text("""format_version: 1 graph {
      inputs { name: "x" type { dtype: FLOAT32 shape: [{ extent: 1 }, { extent: 8192 }] } }
      constants { name: "w" dtype: FLOAT32 shape: [8192, 8192] seeded { seed: 1 low: -1 high: 1 } }
      nodes { op: "MatMul" inputs: ["x", "w"] outputs: "y" }
      outputs { name: "y" } }""")
    in_fork(work)
