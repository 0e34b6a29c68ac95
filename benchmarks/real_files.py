"""Runs real ONNX files at each of their shapes, and prints the error and time beside ONNX Runtime.

compare.sh sets up what it needs. Beside NAME.onnx, NAME.inputs.npz holds the inputs, and any
more/NAME.*.npz further ones. ONNX Runtime's integer sums are exact.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np
from beside_ort import (
    Arrays,
    open_session,
    ort_saturates,
    print_head,
    print_row,
    relative_error,
    run_command,
    time_ort,
)


@dataclass
class Row:
    error: float  # The worst output's largest difference, over its largest magnitude.
    notes: list[str]
    ours_ms: list[float]  # For each number of threads.
    speeds: list[float]


def feeds_of(model: Path) -> list[Arrays]:
    more = sorted((model.parent / "more").glob(f"{model.stem}.*.npz"))
    return [dict(np.load(path)) for path in (model.with_suffix(".inputs.npz"), *more)]


def measure(args: argparse.Namespace, model: Path, inputs: Arrays) -> Row:
    """The runtimes alternate, and the best median of each counts."""
    expected = open_session(model, 1, ort_saturates()).run(None, inputs)
    with tempfile.TemporaryDirectory() as folder:
        command = run_command(args.memfit, model, inputs, 1, folder)
        report = json.loads(subprocess.check_output(command))
        outputs = [np.load(output["file"]) for output in report["outputs"]]
        errors = [
            relative_error(ours, theirs) if ours.shape == theirs.shape else math.inf
            for ours, theirs in zip(outputs, expected, strict=True)
        ]
        notes = [f"reference {op}" for op in report.get("reference_steps", ())]
        row = Row(float(np.max(errors)), [report["memory_mode"], *notes], [], [])
        repeat = f"--repeat={max(2, round(1000 * args.seconds / report['median_ms']))}"
        for threads in args.threads:
            command = [*run_command(args.memfit, model, inputs, threads, folder), repeat]
            ours = theirs = math.inf
            for _ in range(args.rounds):
                theirs = min(
                    theirs, time_ort(model, inputs, threads, args.seconds, ort_saturates())
                )
                ours = min(ours, json.loads(subprocess.check_output(command))["median_ms"])
            row.ours_ms.append(ours)
            row.speeds.append(theirs / ours)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--threads", type=int, nargs="*", default=[1, 2], help="none to only check")
    parser.add_argument("--shapes", type=int, help="how many of each model's inputs to run")
    parser.add_argument("--rounds", type=int, default=2, help="each side's best median counts")
    parser.add_argument("--seconds", type=float, default=0.2, help="for one side in one round")
    args = parser.parse_args()

    print(f"ORT is the time of onnxruntime {metadata.version('onnxruntime')} over memfit's.")
    timed = [f"{what} ({n})" for n in args.threads for what in ("ms", "ORT")]
    print_head(["Model", "Inputs", "Error", *timed, "Plan"])
    speeds, failures = [], 0
    for model in args.models:
        for index, inputs in enumerate(feeds_of(model)[: args.shapes]):
            try:
                row = measure(args, model, inputs)
            except subprocess.CalledProcessError:  # The command has printed the cause.
                failures += 1
                continue
            speeds.append(row.speeds)
            pairs = zip(row.ours_ms, row.speeds, strict=True)
            times = [cell for ms, speed in pairs for cell in (f"{ms:.3f}", f"{speed:.2f}")]
            print_row([model.stem, str(index), f"{row.error:.1e}", *times, ", ".join(row.notes)])
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*speeds, strict=True)]
    print_row(["Geometric mean", "", "", *(cell for mean in means for cell in ("", mean)), ""])
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
