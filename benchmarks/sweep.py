"""Times each op alone beside ONNX Runtime, on small, large and awkward shapes, on one thread.

memfit's time includes allocating its outputs and any change of layout at the graph's edges. ONNX
Runtime's includes a call from Python, of a few microseconds.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from beside_ort import TOLERANCE, Arrays, open_session, relative_error, run_command
from sweep_cases import Case, Weight, all_cases

SECONDS_A_CASE = 0.02
MAX_RUNS = 200


def write_model(case: Case, path: Path) -> Arrays:
    """Returns the inputs to feed."""
    rng = np.random.default_rng(0)
    fed: Arrays = {}
    constants, names = [], []
    for index, operand in enumerate(case.operands):
        names.append("" if operand is None else f"x{index}")
        value = operand.value if isinstance(operand, Weight) else operand
        if isinstance(value, tuple):
            value = rng.uniform(case.least, 1, value).astype(np.float32)
        if isinstance(operand, Weight):
            constants.append(onnx.numpy_helper.from_array(np.asarray(value), names[-1]))
        elif value is not None:
            fed[names[-1]] = value
    outputs = [f"y{index}" for index in range(case.outputs)]
    nodes = [onnx.helper.make_node(case.op, names, outputs, **case.attributes)]
    for _ in range(case.links - 1):
        link = f"link{len(nodes)}"
        nodes[-1].output[0] = link
        nodes.append(onnx.helper.make_node(case.op, [link, *names[1:]], outputs, **case.attributes))
    ports = [
        onnx.helper.make_tensor_value_info(
            n, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape
        )
        for n, a in fed.items()
    ]
    results = [onnx.helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = onnx.helper.make_graph(nodes, case.op, ports, results, constants)
    opset = onnx.helper.make_opsetid("", case.opset)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[opset], ir_version=10), path)
    return fed


def time_theirs(model: Path, inputs: Arrays) -> tuple[float, list[Any]]:
    session = open_session(model, 1)
    outputs = session.run(None, inputs)
    times: list[float] = []
    deadline = time.perf_counter() + SECONDS_A_CASE
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times), outputs


def compare(memfit: str, case: Case) -> tuple[float, float, float]:
    """Returns memfit's milliseconds, ONNX Runtime's, and the error."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "case.onnx")
        inputs = write_model(case, model)
        theirs, expected = time_theirs(model, inputs)
        repeat = min(max(5, round(1000 * SECONDS_A_CASE / theirs)), MAX_RUNS)
        command = run_command(memfit, model, inputs, 1, folder)
        report = json.loads(subprocess.check_output([*command, f"--repeat={repeat}"]))
        pairs = zip(report["outputs"], expected, strict=True)
        error = np.max([relative_error(np.load(got["file"]), wanted) for got, wanted in pairs])
    return report["median_ms"], theirs, float(error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--only", nargs="+", metavar="OP")
    args = parser.parse_args()
    cases = [case for case in all_cases() if not args.only or case.op in args.only]
    if not cases:
        parser.error("there is no case of such an op")
    print("| Speed | µs | ORT µs | Error | Case |\n|--:|--:|--:|--:|---|")
    speeds, wrong = [], 0
    for case in cases:
        ours, theirs, error = compare(args.memfit, case)
        speeds.append(theirs / ours)
        wrong += not error <= TOLERANCE
        figures = f"{speeds[-1]:.2f} | {1000 * ours:.1f} | {1000 * theirs:.1f} | {error:.0e}"
        print(f"| {figures} | {case} |", flush=True)
    print(
        f"\n{len(speeds)} cases of {len({case.op for case in cases})} ops: a median speed of "
        f"{statistics.median(speeds):.2f}, a least of {min(speeds):.2f}, "
        f"{sum(speed < 0.5 for speed in speeds)} under half, and {wrong} wrong."
    )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
