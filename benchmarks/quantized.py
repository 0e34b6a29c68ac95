"""Prints memfit's time, memory and error on quantised models, beside ONNX Runtime's and OpenVINO's.

compare.sh sets up what it needs. Beside NAME.onnx, NAME.inputs.npz holds the inputs, and any
more/NAME.*.npz further ones for the error. The float original of a_b_c.onnx is the first there is
of a_b.onnx, a_b_fp32.onnx, a.onnx and a_fp32.onnx.
"""

import argparse
import functools
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from beside_ort import (
    Arrays,
    median_ms,
    memfit_outputs,
    open_session,
    openvino_run,
    ort_saturates,
    print_head,
    print_row,
    run_command,
    time_ort,
)
from memory import MIB, their_bytes
from numpy.typing import NDArray

Figures = dict[str, float]  # By the heading of their column.
PARTS = ["time", "ort", "exact", "openvino", "memory", "error"]
LEGEND = """\
ms is memfit's time. ORT, Exact (ORT with session.x64quantprecision) and OpenVINO are their times
over memfit's. Weights is weight_bytes over the file's size, and Memory is working_bytes over ORT's.
Error is the RMS error against the float original, or a decoder's KL divergence, over that of Exact.
ORT error is the same ratio for ORT's default."""


def inputs_of(model: Path) -> Arrays:
    return dict(np.load(model.with_suffix(".inputs.npz")))


def original_of(model: Path) -> Path | None:
    words = model.stem.split("_")
    stems = ["_".join(words[:count]) for count in range(len(words) - 1, 0, -1)]
    paths = (model.with_stem(stem + suffix) for stem in stems for suffix in ("", "_fp32"))
    return next((path for path in paths if path.exists() and path != model), None)


def hold_to_avx2(parser: argparse.ArgumentParser, library: str | None) -> None:
    """Starts this script again with `library` preloaded, which memfit then inherits."""
    if library is None:
        parser.error("--avx2 needs --hide-avx512")
    if os.environ.get("LD_PRELOAD") != library:
        settings = {"LD_PRELOAD": library, "ONEDNN_MAX_CPU_ISA": "AVX2"}
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **settings})
    if not ort_saturates():
        parser.error(f"ONNX Runtime's sums do not saturate, so {library} has not hidden VNNI")


def peer_timers(
    args: argparse.Namespace, model: Path, inputs: Arrays, threads: int
) -> dict[str, Callable[[], float]]:
    ort = functools.partial(time_ort, model, inputs, threads, args.seconds)
    timers: dict[str, Callable[[], float]] = {"ORT": ort, "Exact": lambda: ort(exact=True)}
    if "openvino" not in args.without:
        try:
            run = openvino_run(model, inputs, threads)
            run()
            timers["OpenVINO"] = lambda: median_ms(run, args.seconds)
        except RuntimeError as error:  # It lacks some of ONNX Runtime's own ops.
            print(f"{model.name}: OpenVINO: {' '.join(str(error).split())[-200:]}", file=sys.stderr)
    return {name: timer for name, timer in timers.items() if name.lower() not in args.without}


def measure_time(args: argparse.Namespace, model: Path, threads: int) -> Figures:
    """The runtimes alternate, and the best median of each counts."""
    inputs = inputs_of(model)
    timers = peer_timers(args, model, inputs, threads)
    theirs = dict.fromkeys(timers, math.inf)
    with tempfile.TemporaryDirectory() as folder:
        command = run_command(args.memfit, model, inputs, threads, folder)
        ours = math.inf
        guess = json.loads(subprocess.check_output(command))["median_ms"]
        repeat = f"--repeat={max(3, round(1000 * args.seconds / guess))}"
        for _ in range(args.rounds):
            theirs = {name: min(theirs[name], timer()) for name, timer in timers.items()}
            ours = min(ours, json.loads(subprocess.check_output([*command, repeat]))["median_ms"])
    figures = {"ms": ours} | {name: ms / ours for name, ms in theirs.items()}
    return {f"{name} ({threads})": figure for name, figure in figures.items()}


def measure_memory(args: argparse.Namespace, model: Path) -> Figures:
    given = inputs_of(model)
    inputs = {port.name: given[port.name] for port in open_session(model, 1).get_inputs()}
    with tempfile.TemporaryDirectory() as folder:
        command = run_command(args.memfit, model, inputs, 1, folder)
        report = json.loads(subprocess.check_output(command))
    ours = report["working_bytes"]
    figures = {"Weights": report["weight_bytes"] / model.stat().st_size, "MiB": ours / MIB}
    if args.ort_bytes:
        theirs = their_bytes(args.ort_bytes, model, inputs)
        figures |= {"ORT MiB": theirs / MIB, "Memory": ours / theirs}
    return figures


def rms_error(got: NDArray[Any], expected: NDArray[Any]) -> float:
    return float(np.sqrt(np.mean(np.square(got - expected))))


def kl_divergence(got: NDArray[Any], expected: NDArray[Any]) -> float:
    """The mean over rows of logits."""
    p, q = (x - np.logaddexp.reduce(x, axis=-1, keepdims=True) for x in (expected, got))
    return float(np.mean(np.sum(np.exp(p) * (p - q), axis=-1)))


def measure_error(args: argparse.Namespace, model: Path) -> Figures:
    """Pools the first output over all the inputs, since rounding makes any one of them noisy."""
    if (original := original_of(model)) is None:
        return {}
    more = sorted((model.parent / "more").glob(f"{model.stem}.*.npz"))
    feeds = [inputs_of(model), *(dict(np.load(path)) for path in more)]
    is_decoder = any(name.startswith("past") for name in feeds[0])
    distance = kl_divergence if is_decoder else rms_error

    def pooled(run: Callable[[Arrays], list[NDArray[Any]]]) -> NDArray[Any]:
        outputs = [run(feed)[0].astype(np.float64) for feed in feeds]
        return np.concatenate([y.reshape(-1, y.shape[-1] if is_decoder else 1) for y in outputs])

    def of_ort(path: Path, exact: bool = False) -> NDArray[Any]:
        return pooled(functools.partial(open_session(path, 1, exact).run, None))

    expected = of_ort(original)
    ours = distance(pooled(functools.partial(memfit_outputs, args.memfit, model)), expected)
    exact = distance(of_ort(model, exact=True), expected)
    if exact == 0:
        return {}
    figures = {"Error": ours / exact}
    if "ort" not in args.without:
        figures["ORT error"] = distance(of_ort(model), expected) / exact
    return figures


def print_table(models: list[Path], columns: list[str], measure: Callable[[Path], Figures]) -> int:
    """Returns how many models failed. A figure that could not be measured is left blank."""
    print_head(["Model", *columns])
    rows = []
    for model in models:
        try:
            rows.append(row := measure(model))
        except Exception as error:  # One model that either side refuses should not cost the others.
            print(f"{model.name}: {str(error)[-200:]}", file=sys.stderr)
            continue
        print_row([model.stem, *(f"{row[c]:.2f}" if c in row else "" for c in columns)])
    means = []
    for column in columns:
        figures = [row[column] for row in rows if column in row]
        is_ratio = not column.startswith("ms") and not column.endswith("MiB")
        means.append(f"{statistics.geometric_mean(figures):.3f}" if figures and is_ratio else "")
    print_row(["Geometric mean", *means])
    return len(models) - len(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--ort-bytes")
    parser.add_argument("--hide-avx512")
    parser.add_argument("--avx2", action="store_true", help="hide AVX-512 and VNNI from them all")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=2, help="each side's best median counts")
    parser.add_argument("--seconds", type=float, default=0.2, help="for one side in one round")
    parser.add_argument("--without", nargs="+", choices=PARTS, default=[])
    args = parser.parse_args()
    if args.avx2:
        hold_to_avx2(parser, args.hide_avx512)

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    packages = [name for name in ("onnxruntime", "openvino") if name not in args.without]
    print(processor + " held to AVX2" * args.avx2, end=", ")
    print(*(f"{name} {metadata.version(name)}" for name in packages), sep=", ", end=". ")
    print(f"ORT's default sums {'saturate' if ort_saturates() else 'are exact'}.\n{LEGEND}")

    def times(model: Path) -> Figures:
        return {k: x for n in args.threads for k, x in measure_time(args, model, n).items()}

    timed = [
        name for name in ("ms", "ORT", "Exact", "OpenVINO") if name.lower() not in args.without
    ]
    tables: dict[str, tuple[list[str], Callable[[Path], Figures]]] = {
        "time": ([f"{name} ({n})" for n in args.threads for name in timed], times),
        "memory": (
            ["Weights", "MiB", "ORT MiB", "Memory"],
            functools.partial(measure_memory, args),
        ),
        "error": (["Error", "ORT error"], functools.partial(measure_error, args)),
    }
    wanted = [table for part, table in tables.items() if part not in args.without]
    return int(sum(print_table(args.models, *table) for table in wanted) > 0)


if __name__ == "__main__":
    sys.exit(main())
