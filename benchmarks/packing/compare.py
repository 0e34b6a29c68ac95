"""Compares `memfit pack` with other packers, and prints the tables of docs/benchmarks.md."""

import argparse
import itertools
import random
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from solvers import Referee, Run, Solver, read_rows, write_rows

PERFECT_HEIGHT = 1 << 20


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def describe(run: Run, load: int) -> str:
    """The height against the max load L, and the seconds."""
    if run.height is None:
        return "none"
    excess = run.height - load
    height = "L" if excess == 0 else f"{run.height / load:.4f}"
    return f"{f'L + {excess}' if height == '1.0000' else height} ({run.cpu_seconds:.2f})"


def tally(runs: Sequence[Run]) -> str:
    """How many succeeded, and the seconds of all."""
    solved = sum(run.height is not None for run in runs)
    return f"{solved} ({sum(run.cpu_seconds for run in runs):.2f})"


def capacity_of(trace: Path) -> int | None:
    """A trace that is called NAME.CAPACITY.csv has to fit that capacity."""
    suffix = Path(trace.stem).suffix[1:]
    return int(suffix) if suffix.isdigit() else None


@dataclass(frozen=True)
class Benchmark:
    referee: Referee
    ours: Solver
    peers: list[Solver]
    traces: list[Path]
    generator: str
    scratch: Path

    @property
    def solvers(self) -> list[Solver]:
        return [self.ours, *self.peers]

    @property
    def names(self) -> list[str]:
        return [solver.name for solver in self.solvers]

    def generate(self, *words: object) -> Path:
        table = self.scratch / f"{'_'.join(map(str, words))}.csv"
        with table.open("w") as file:
            subprocess.run([self.generator, *map(str, words)], stdout=file, check=True)
        return table

    def mirror_and_shuffle(self, trace: Path) -> Path:
        rows = read_rows(trace)
        end = max(int(row["upper"]) for row in rows)
        for row in rows:
            row["lower"], row["upper"] = str(end - int(row["upper"])), str(end - int(row["lower"]))
        random.Random(0).shuffle(rows)
        return write_rows(self.scratch / trace.name, rows)

    def print_fits(self, label: str, tables: Iterable[tuple[Path, int | None]], limit: int) -> None:
        runs = [
            [
                self.referee.run(solver, table, capacity=capacity, timeout=limit)
                for solver in self.solvers
            ]
            for table, capacity in tables
        ]
        print_row(label, len(runs), *map(tally, zip(*runs, strict=True)))

    def fit(self) -> None:
        print_header("Fits (total CPU s), 60 s each", "Traces", "Count", *self.names)
        hard = [trace for trace in self.traces if capacity_of(trace)]
        self.print_fits("As given", ((trace, capacity_of(trace)) for trace in hard), 60)
        turned = ((self.mirror_and_shuffle(trace), capacity_of(trace)) for trace in hard)
        self.print_fits("Mirrored, shuffled", turned, 60)

    def minimize(self) -> None:
        print_header("No capacity, 60 s each", "Trace", "L", "Height", "Over L (CPU s)")
        for trace in filter(capacity_of, self.traces):
            load = self.referee.max_load(trace)
            run = self.referee.run(self.ours, trace, timeout=60)
            print_row(trace.stem, load, run.height, describe(run, load))

    def run_peer(self, peer: Solver, trace: Path, load: int) -> Run:
        """A peer is first told the best height, and only then asked to minimise."""
        run = self.referee.run(peer, trace, capacity=load, timeout=5)
        if run.height is not None:
            return run
        return self.referee.run(peer, trace, "--minimize_capacity", capacity=2 * load, timeout=5)

    def large(self) -> None:
        print_header(
            "Height over L (CPU s); default flags, peers 5 s", "Trace", "Buffers", *self.names
        )
        for trace in itertools.filterfalse(capacity_of, self.traces):
            load = self.referee.max_load(trace)
            runs = [self.referee.run(self.ours, trace)]
            runs += [self.run_peer(peer, trace, load) for peer in self.peers]
            print_row(trace.stem, len(read_rows(trace)), *(describe(run, load) for run in runs))

    def perfect(self) -> None:
        print_header(
            "Perfect packings found (total CPU s), 1 s each", "Shape", "Count", *self.names
        )
        for shape, aligned in itertools.product(["guillotine", "interlocking"], [[], ["aligned"]]):
            tables = (
                (self.generate(shape, count, seed, *aligned), PERFECT_HEIGHT)
                for count in [25, 50, 100, 200, 400, 800]
                for seed in range(3)
            )
            self.print_fits(", ".join([shape, *aligned]), tables, 1)

    def scale(self) -> None:
        columns = ["Longest lifetime", "Flags", "100,000", "1,000,000", "Time ratio", "Peak MB"]
        print_header("Random buffers: height over L (CPU s)", *columns)
        counts = [100_000, 1_000_000]
        for duration in [20, 200, 10_000, 1_000_000, 20_000_000]:
            # Long lifetimes grow with the count, so that the same share is live together.
            durations = [duration // 10 if duration >= counts[1] else duration, duration]
            tables = [
                self.generate("random", n, 1, d) for n, d in zip(counts, durations, strict=True)
            ]
            loads = [self.referee.max_load(table) for table in tables]
            for flags in [[], ["--effort=0"]]:
                few, many = (self.referee.run(self.ours, table, *flags) for table in tables)
                print_row(
                    duration,
                    " ".join(flags) or "default",
                    describe(few, loads[0]),
                    describe(many, loads[1]),
                    f"{many.cpu_seconds / few.cpu_seconds:.1f}",
                    many.peak_bytes // 1_000_000,
                )


SUITES = {
    suite.__name__: suite
    for suite in [
        Benchmark.fit,
        Benchmark.minimize,
        Benchmark.large,
        Benchmark.perfect,
        Benchmark.scale,
    ]
}


def parse_peer(text: str) -> Solver:
    name, command = text.split("=", 1)
    return Solver(name, tuple(shlex.split(command)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="a folder of CSV tables, searched recursively")
    parser.add_argument(
        "--peer",
        type=parse_peer,
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="a program that takes MiniMalloc's flags; may be repeated",
    )
    parser.add_argument("--suite", choices=SUITES, action="append", help="default: all")
    parser.add_argument("--memfit", default="bazel-bin/cli/memfit")
    parser.add_argument("--generator", default="bazel-bin/benchmarks/packing/generate")
    flags = parser.parse_args()
    traces = sorted(flags.traces.rglob("*.csv"))
    if not traces:
        parser.error(f"there is no CSV file under {flags.traces}")
    ours = Solver("memfit", (flags.memfit, "pack"))
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(
            Referee(flags.memfit), ours, flags.peer, traces, flags.generator, Path(scratch)
        )
        for name in flags.suite or SUITES:
            SUITES[name](benchmark)


if __name__ == "__main__":
    main()
