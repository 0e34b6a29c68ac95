"""Prints memfit's memory and time beside ONNX Runtime's. compare.sh sets up what it needs.

NAME.npz beside NAME.onnx may hold an array for each input, and the expected one for each output.
Otherwise the inputs are made up, and ONNX Runtime's outputs are the expected ones.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
SECONDS_A_ROUND = 0.5
TOLERANCE = 1e-4


@dataclass
class Result:
    ours_ms: float
    theirs_ms: float
    working_bytes: int
    error: float  # The largest difference, over the largest expected magnitude.


def open_session(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def make_up(port: Any) -> NDArray[Any]:
    shape = [extent if isinstance(extent, int) else 1 for extent in port.shape]
    dtype = np.dtype(
        port.type.removeprefix("tensor(")[:-1].replace(
            "float", "float32", port.type == "tensor(float)"
        )
    )
    drawn = np.random.default_rng(0).standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
    return np.asarray(drawn, dtype)


def load_case(model: Path) -> tuple[Arrays, Arrays]:
    session = open_session(model, 1)
    given = dict(np.load(model.with_suffix(".npz"))) if model.with_suffix(".npz").exists() else {}
    inputs = {port.name: given.get(port.name, make_up(port)) for port in session.get_inputs()}
    outputs = zip(session.get_outputs(), session.run(None, inputs), strict=True)
    return inputs, {port.name: given.get(port.name, array) for port, array in outputs}


def time_theirs(model: Path, inputs: Arrays, threads: int) -> float:
    """The session ends here, so that its spinning threads do not slow memfit."""
    session = open_session(model, threads)
    times: list[float] = []
    while len(times) < 7 or sum(times) < SECONDS_A_ROUND:
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])


def relative_error(got: NDArray[Any], expected: NDArray[Any]) -> float:
    wanted = expected.astype(np.float64)
    return float(np.abs(got - wanted).max(initial=0) / np.abs(wanted).max(initial=1e-30))


def compare(
    args: argparse.Namespace, model: Path, inputs: Arrays, expected: Arrays, threads: int
) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            args.memfit,
            "run",
            model,
            "--json",
            f"--threads={threads}",
            "--output-dir",
            folder,
        ]
        for index, (name, array) in enumerate(inputs.items()):
            np.save(f"{folder}/input {index}.npy", array)
            command += ["--input", f"{name}={folder}/input {index}.npy"]
        ours, theirs = [], []
        for _ in range(args.rounds):
            theirs.append(time_theirs(model, inputs, threads))
            repeat = max(5, round(1000 * SECONDS_A_ROUND / theirs[-1]))
            report = json.loads(subprocess.check_output([*command, f"--repeat={repeat}"]))
            ours.append(report["median_ms"])
        errors = [
            relative_error(np.load(o["file"]), expected[o["name"]]) for o in report["outputs"]
        ]
    return Result(min(ours), min(theirs), report["working_bytes"], float(np.max(errors)))


def their_bytes(program: str, model: Path, inputs: Arrays) -> int:
    shapes = [",".join(map(str, array.shape)) for array in inputs.values()]
    return int(subprocess.check_output([program, model, *shapes]))


def print_row(cells: list[str]) -> None:
    print(
        f"| {cells[0]:<22} | " + " | ".join(f"{cell:>9}" for cell in cells[1:]) + " |", flush=True
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--ort-bytes", required=True)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="each side's best median counts")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    args = parser.parse_args()
    models = [m for m in sorted(args.folder.glob("*.onnx")) if not args.only or m.stem in args.only]
    if not models:
        parser.error(f"there is no such .onnx file in {args.folder}")

    version = onnxruntime.__version__
    print(f"Times are beside ONNX Runtime {version}. Speed is its time over memfit's.\n")
    header = ["Model", "Error", "MiB", "ORT MiB", "Memory"]
    header += [f"{what} ({n})" for n in args.threads for what in ("ms", "ORT", "Speed")]
    print_row(header)
    print_row(["---"] + ["--:"] * (len(header) - 1))
    ratios, failures = [], 0
    for model in models:
        try:
            inputs, expected = load_case(model)
            results = [compare(args, model, inputs, expected, n) for n in args.threads]
            ours, theirs = results[0].working_bytes, their_bytes(args.ort_bytes, model, inputs)
        except Exception as error:  # One model that either side refuses should not cost the others.
            print(f"{model.name}: {error}", file=sys.stderr)
            failures += 1
            continue
        worst = np.max([result.error for result in results])
        failures += not worst <= TOLERANCE
        ratios.append([ours / theirs] + [r.theirs_ms / r.ours_ms for r in results])
        cells = [ours / 2**20, theirs / 2**20, ours / theirs]
        cells += [x for r in results for x in (r.ours_ms, r.theirs_ms, r.theirs_ms / r.ours_ms)]
        print_row([model.stem, f"{worst:.1e}"] + [f"{cell:.2f}" for cell in cells])
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    print_row(["Geometric mean", ""] + [cell for mean in means for cell in ("", "", mean)])
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
