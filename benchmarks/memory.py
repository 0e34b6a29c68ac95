"""Prints what each goal and budget costs in bytes and in time, and checks the figures from outside.

compare.sh sets up what it needs. Everything runs on one thread.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from beside_ort import (
    TOLERANCE,
    Arrays,
    load_case,
    models_in,
    print_head,
    print_row,
    relative_error,
    run_command,
)

MIB = 2**20
SECONDS_A_ROUND = 0.3
PLAIN = ["--without=ordering,tiling"]
MEMORY = ["--goal=memory"]


class Case:
    """One model, with its inputs in files."""

    def __init__(self, args: argparse.Namespace, model: Path, folder: Path) -> None:
        self.args, self.model, self.folder = args, model, folder
        self.inputs, self.expected = load_case(model)
        self.run = run_command(args.memfit, model, self.inputs, 1, str(folder))

    def plan(self, flags: Sequence[str]) -> Any:
        command = [self.args.memfit, "plan", str(self.model), "--json", "--threads=1", *flags]
        return json.loads(subprocess.check_output(command))

    def check(self, flags: Sequence[str]) -> Any:
        """The report of a run, with its error and the process's peak resident bytes."""
        report = json.loads(subprocess.check_output([*self.run, *flags], env=self.probed()))
        report["resident_bytes"] = kibibytes((self.folder / "status").read_text(), "VmHWM")
        outputs = report["outputs"]
        errors = [relative_error(np.load(o["file"]), self.expected[o["name"]]) for o in outputs]
        report["error"] = float(np.max(errors))
        if not report["error"] <= TOLERANCE:
            raise ValueError(f"{flags}: the error is {report['error']}")
        if report["working_bytes"] != self.plan(flags)["working_bytes"]:
            raise ValueError(f"{flags}: plan and run disagree")
        return report

    def probed(self) -> dict[str, str]:
        status = str(self.folder / "status")
        return {**os.environ, "LD_PRELOAD": self.args.probe, "PROBE_STATUS": status}

    def written_bytes(self, flags: Sequence[str], report: Any) -> int:
        """After a fork every page is shared, until one side writes to it."""
        run_seconds = report["median_ms"] / 1000
        command = [*self.run, *flags, "--repeat=1000000"]
        with subprocess.Popen(command, env=self.probed()) as process:
            time.sleep(0.3 + 2 * (report["load_ms"] / 1000 + run_seconds))
            process.send_signal(signal.SIGUSR1)
            time.sleep(0.2 + 3 * run_seconds)
            pages = Path(f"/proc/{process.pid}/smaps").read_text()
            process.kill()
        writable = re.findall(r"^\S+ rw.p .*?^VmFlags", pages, re.DOTALL | re.MULTILINE)
        return sum(kibibytes(mapping, "Private_Dirty") for mapping in writable)

    def times(self, variants: Sequence[Sequence[str]], ms: float) -> list[float]:
        """They alternate, and the best median of each counts."""
        repeat = f"--repeat={max(3, round(1000 * SECONDS_A_ROUND / ms))}"
        rounds = [
            [json.loads(subprocess.check_output([*self.run, *v, repeat])) for v in variants]
            for _ in range(self.args.rounds)
        ]
        return [min(r["median_ms"] for r in reports) for reports in zip(*rounds, strict=True)]


def kibibytes(text: str, key: str) -> int:
    return 1024 * int(re.findall(rf"^{key}:\s*(\d+) kB", text, re.MULTILINE)[0])


def their_bytes(program: str, model: Path, inputs: Arrays) -> int:
    shapes = [",".join(map(str, array.shape)) for array in inputs.values()]
    return int(subprocess.check_output([program, model, *shapes]))


def measure_goals(case: Case) -> tuple[list[float], list[float]]:
    """Ratios with the figures that they come from, and the checks from outside."""
    goals = [[], MEMORY]
    reports = [case.check(flags) for flags in goals]
    plain, fast, lean = case.times([PLAIN, *goals], reports[0]["median_ms"])
    theirs = their_bytes(case.args.ort_bytes, case.model, case.inputs)
    ours = [report["working_bytes"] for report in reports]
    figures = [theirs / MIB, ours[0] / MIB, ours[0] / theirs, fast / plain]
    figures += [ours[1] / MIB, ours[1] / theirs, lean / fast]
    pairs = list(zip(goals, reports, strict=True))
    written = max(case.written_bytes(flags, r) - r["working_bytes"] for flags, r in pairs)
    resident = max(r["resident_bytes"] - r["weight_bytes"] - r["working_bytes"] for r in reports)
    weights = max(report["weight_bytes"] for report in reports) / case.model.stat().st_size
    checks = [written / MIB, resident / MIB, weights]
    checks += [case.plan(flags)["plan_ms"] for flags in goals]
    return figures, [*checks, 1e6 * max(report["error"] for report in reports)]


def print_budgets(case: Case) -> None:
    most, least = (case.plan(flags)["working_bytes"] for flags in ([], MEMORY))
    budgets = [round(budget) for budget in np.linspace(most, least, 10)]
    variants = [[f"--budget={budget}"] for budget in budgets]
    reports = [case.check(flags) for flags in variants]
    times = case.times(variants, reports[0]["median_ms"])
    print_head([case.model.stem, "Bytes", "ms", "Time"])
    for budget, report, ms in zip(budgets, reports, times, strict=True):
        print_row([str(budget), str(report["working_bytes"]), f"{ms:.2f}", f"{ms / times[0]:.2f}"])
        if report["working_bytes"] > budget:
            raise ValueError(f"the budget of {budget} was not kept")


def print_goals(rows: dict[str, tuple[list[float], list[float]]]) -> None:
    print_head(["Model", "ORT MiB", "MiB", "Memory", "Time", "MiB", "Memory", "Time"])
    for name, (figures, _) in rows.items():
        print_row([name] + [f"{figure:.2f}" for figure in figures])
    columns = zip(*(figures for figures, _ in rows.values()), strict=True)
    means = [f"{statistics.geometric_mean(column):.3f}" for column in columns]
    print_row(["Geometric mean", "", "", *means[2:4], "", *means[5:]])
    print_head(["Model", "Written", "Resident", "Weights", "Plan ms", "Plan ms", "Error 1e-6"])
    for name, (_, checks) in rows.items():
        print_row([name] + [f"{check:.2f}" for check in checks])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--ort-bytes", required=True)
    parser.add_argument("--probe", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--budgets", action="store_true", help="ten between the two goals")
    args = parser.parse_args()
    rows = {}
    for model in models_in(parser, args):
        with tempfile.TemporaryDirectory() as folder:
            case = Case(args, model, Path(folder))
            if args.budgets:
                print_budgets(case)
            else:
                rows[model.stem] = measure_goals(case)
    if rows:
        print_goals(rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
