"""Times the way from a file to its first result, beside ONNX Runtime. compare.sh sets it up.

Each time is from a fresh process, whose start and whose reading of the inputs do not count. The
file is in the system's cache.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from beside_ort import (
    Arrays,
    load_case,
    models_in,
    open_session,
    print_head,
    print_row,
    run_command,
)


def time_theirs(model: Path, inputs: Arrays, threads: int) -> tuple[float, float]:
    """The milliseconds until it is loaded, and until it has run."""
    start = time.perf_counter()
    session = open_session(model, threads)
    loaded = time.perf_counter()
    session.run(None, inputs)
    return 1000 * (loaded - start), 1000 * (time.perf_counter() - start)


def compare(args: argparse.Namespace, model: Path, threads: int) -> list[float]:
    """The least of memfit's two times, and then of ONNX Runtime's."""
    inputs, _ = load_case(model)
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        command = run_command(args.memfit, model, inputs, threads, folder)
        for _ in range(args.rounds):
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                theirs = fresh.apply(time_theirs, (model, inputs, threads))
            report = json.loads(subprocess.check_output(command))
            rounds.append((report["load_ms"], report["load_ms"] + report["first_ms"], *theirs))
    return [min(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="each side's best counts")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    args = parser.parse_args()
    models = models_in(parser, args)
    columns = ("ms", "ORT", "Time", "Loading")
    print_head(["Model", *(f"{what} ({n})" for n in args.threads for what in columns)])
    ratios: list[list[float]] = []
    for model in models:
        cells = []
        ratios.append([])
        for threads in args.threads:
            loaded, ours, their_loaded, theirs = compare(args, model, threads)
            ratios[-1] += [ours / theirs, loaded / their_loaded]
            cells += [f"{ours:.1f}", f"{theirs:.1f}", *(f"{x:.2f}" for x in ratios[-1][-2:])]
        print_row([model.stem, *cells])
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    pairs = zip(means[::2], means[1::2], strict=True)
    print_row(["Geometric mean", *(cell for pair in pairs for cell in ("", "", *pair))])


if __name__ == "__main__":
    main()
