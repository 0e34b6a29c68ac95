"""Checks and times each op alone beside ONNX Runtime, on small, large and awkward shapes.

The times are for one thread. memfit's includes allocating its outputs and any change of layout at
the graph's edges. ONNX Runtime's includes a call from Python, of a few microseconds.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sweep_check
from beside_ort import Arrays, open_session, run_command
from sweep_cases import Case, all_cases, write_model

SECONDS_A_CASE = 0.02
MAX_RUNS = 200


def time_theirs(model: Path, inputs: Arrays) -> float:
    session = open_session(model, 1)
    session.run(None, inputs)
    times: list[float] = []
    deadline = time.perf_counter() + SECONDS_A_CASE
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def time_both(memfit: str, case: Case) -> tuple[float, float]:
    """Returns memfit's milliseconds and ONNX Runtime's."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "case.onnx")
        inputs = write_model(case, case.draw("plain"), model)
        theirs = time_theirs(model, inputs)
        repeat = min(max(5, round(1000 * SECONDS_A_CASE / theirs)), MAX_RUNS)
        command = run_command(memfit, model, inputs, 1, folder)
        report = json.loads(subprocess.check_output([*command, f"--repeat={repeat}"]))
    return report["median_ms"], theirs


def print_times(memfit: str, cases: list[Case]) -> None:
    print("| Speed | µs | ORT µs | Case |\n|--:|--:|--:|---|")
    speeds = []
    for case in cases:
        ours, theirs = time_both(memfit, case)
        speeds.append(theirs / ours)
        print(
            f"| {speeds[-1]:.2f} | {1000 * ours:.1f} | {1000 * theirs:.1f} | {case} |", flush=True
        )
    print(
        f"\nA median speed of {statistics.median(speeds):.2f}, a least of {min(speeds):.2f}, "
        f"and {sum(speed < 0.5 for speed in speeds)} under half."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--only", nargs="+", metavar="OP")
    parser.add_argument("--check-only", action="store_true", help="time nothing")
    args = parser.parse_args()
    cases = [case for case in all_cases() if not args.only or case.op in args.only]
    if not cases:
        parser.error("there is no case of such an op")
    if not args.check_only:
        print_times(args.memfit, cases)
    np.seterr(all="ignore")
    wrong = 0
    for case in cases:
        if faults := list(sweep_check.check(case)):
            print(*faults, sep="\n", flush=True)
            wrong += 1
    print(f"{len(cases)} cases of {len({case.op for case in cases})} ops, and {wrong} wrong.")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
