"""Runs a packer on a table, measures it, and verifies what it wrote."""

import csv
import json
import os
import re
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

MEMORY_LIMIT = 8 << 30
DEFAULT_CPU_LIMIT = 120


@dataclass(frozen=True)
class Run:
    height: int | None  # None unless it wrote a valid packing.
    cpu_seconds: float
    peak_bytes: int


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def write_rows(table: Path, rows: list[dict[str, str]]) -> Path:
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return table


@dataclass(frozen=True)
class Solver:
    """A program that takes MiniMalloc's flags, and writes at least the columns id and offset.

    If it prints `cpu_seconds=X`, that replaces the time of its process. A wrapper uses this to
    leave out its own start.
    """

    name: str
    command: tuple[str, ...]


@dataclass(frozen=True)
class Referee:
    memfit: str

    def max_load(self, table: Path) -> int:
        command = [self.memfit, "pack", str(table), "--effort=0", "--json"]
        return int(json.loads(subprocess.check_output(command))["max_load"])

    def run(
        self,
        solver: Solver,
        table: Path,
        *flags: str,
        capacity: int | None = None,
        timeout: int | None = None,
    ) -> Run:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "packed.csv")
            command = [*solver.command, f"--input={table}", f"--output={output}", *flags]
            command += [f"--capacity={capacity}"] if capacity else []
            command += [f"--timeout={timeout}s"] if timeout else []
            seconds, peak = _measure(command, 2 * timeout + 1 if timeout else DEFAULT_CPU_LIMIT)
            height = self._verify(table, output, capacity) if output.exists() else None
        return Run(height, seconds, peak)

    def _verify(self, table: Path, output: Path, capacity: int | None) -> int | None:
        """Takes only the offsets from the solver, so that it cannot change the problem."""
        checked = output.with_name("checked.csv")
        with table.open() as source, output.open() as packed, checked.open("w") as file:
            offsets = {row["id"]: row["offset"] for row in csv.DictReader(packed)}
            rows = csv.DictReader(source)
            writer = csv.DictWriter(file, [*(rows.fieldnames or []), "offset"])
            writer.writeheader()
            writer.writerows({**row, "offset": offsets.get(row["id"], "")} for row in rows)
        command = [self.memfit, "verify", str(checked), "--json"]
        command += [f"--capacity={capacity}"] if capacity else []
        result = subprocess.run(command, capture_output=True, check=False)
        return int(json.loads(result.stdout)["height"]) if result.returncode == 0 else None


def _measure(command: list[str], cpu_limit: int) -> tuple[float, int]:
    """The CPU seconds of all its threads, and its peak resident bytes."""

    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_limit, cpu_limit))
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, preexec_fn=set_limits)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        log.seek(0)
        own = re.search(rb"^cpu_seconds=([\d.]+)$", log.read(), re.MULTILINE)
    return float(own[1]) if own else usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
