"""How each command's time and memory grow when its job grows ten times.

Usage: growth.py MEMFIT [JOB...]. It needs numpy and onnx. It fails if a command's CPU time or peak
resident size grows more than LIMIT times.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from large_graphs import WIDTH, Writer, chain, fan, training_step

LIMIT = 20  # Ten, with room for a logarithm and the caches. A quadratic step tends to 100.
LEAST_SECONDS = 0.01  # Shorter times are mostly noise.

# A child's peak starts at its parent's size, so a bare interpreter starts it.
LAUNCHER = """import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""

ON_GRAPHS = {
    "plan": "plan job.onnx --threads=1 -o plan.binpb",
    "verify": "verify plan.binpb",
    "--goal memory": "plan job.onnx --threads=1 --goal=memory",
    "--report": "plan job.onnx --threads=1 --report=report.html",
    "run": "run job.onnx --threads=1 --output-dir=out",
    "convert": "convert job.onnx -o graph.binpb",
}
ON_TABLES = {
    "pack": "pack job.csv --threads=1 --effort=0 -o packed.csv",
    "verify": "verify packed.csv",
    "--report": "pack job.csv --threads=1 --effort=0 --report=report.html",
}


def elementwise(add: Writer, nodes: int) -> list[str]:
    x = "x"
    for _ in range(nodes // 2):
        x = add("Tanh", add("Add", x, "x"))
    return [x]


def concat(add: Writer, nodes: int) -> list[str]:
    parts = [add("Softmax", "x")]
    for _ in range(nodes):
        parts.append(add("Softmax", parts[-1]))
    return [add("ReduceMax", add("Concat", *parts, axis=1))]


def ports(add: Writer, count: int) -> list[str]:
    return [add("Softmax", add.input(8, 8)) for _ in range(count)]


def weights(add: Writer, count: int, width: int = WIDTH) -> list[str]:
    x = add.input(1, width)
    for _ in range(count):
        x = add("Tanh", add("MatMul", x, add.weights(width, width)))
    return [x]


def weight_bytes(add: Writer, megabytes: int) -> list[str]:
    return weights(add, 4, width=int((megabytes * 1e6 / 16) ** 0.5))


def convolutions(add: Writer, layers: int, rows: int = 64) -> list[str]:
    x = add.input(1, 16, rows, 64)
    for _ in range(layers // 2):
        wide = add("Relu", add("Conv", x, add.weights(64, 16, 3, 3), pads=[1] * 4))
        x = add("Add", x, add("Conv", wide, add.weights(16, 64, 1, 1)))
    return [x]


def image_rows(add: Writer, rows: int) -> list[str]:
    return convolutions(add, 8, rows)


def graph(shape: Callable[[Writer, int], list[str]], size: int, folder: Path) -> dict[str, str]:
    writer = Writer()
    writer.save(shape(writer, size), folder / "job.onnx")
    return ON_GRAPHS


def table(longest: int, rows: int, folder: Path) -> dict[str, str]:
    random = np.random.default_rng(0)
    lower = random.integers(0, rows, rows)
    upper, size = lower + random.integers(1, longest, rows), random.integers(1, 1 << 20, rows)
    cells = np.column_stack([np.arange(rows), lower, upper, size])
    np.savetxt(folder / "job.csv", cells, "%d", ",", header="id,lower,upper,size", comments="")
    return ON_TABLES


# Each writes a job of some size and gives its commands. The size here is the usual one.
JOBS: dict[str, tuple[Callable[[int, Path], dict[str, str]], int]] = {
    "chain": (partial(graph, chain), 2000),
    "fan": (partial(graph, fan), 2000),
    "training_step": (partial(graph, training_step), 2000),
    "elementwise": (partial(graph, elementwise), 2000),
    "concat": (partial(graph, concat), 2000),
    "ports": (partial(graph, ports), 2000),
    "weights": (partial(graph, weights), 500),
    "weight_bytes": (partial(graph, weight_bytes), 25),
    "convolutions": (partial(graph, convolutions), 50),
    "image_rows": (partial(graph, image_rows), 500),
    "short_buffers": (partial(table, 200), 20_000),
    "long_buffers": (partial(table, 1_000_000), 20_000),
}


def measure(program: Path, job: str, size: int) -> dict[str, tuple[float, float]]:
    """CPU seconds and peak resident MiB, for each command."""
    costs = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, command in JOBS[job][0](size, Path(folder)).items():
            line = [sys.executable, "-S", "-c", LAUNCHER, str(program), *command.split()]
            done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True)
            status, seconds, peak = map(float, done.stdout.split()[-3:])
            if status != 0:
                sys.exit(f"{job} of {size}: memfit {command}: {done.stderr}")
            costs[name] = max(seconds, LEAST_SECONDS), peak
    return costs


def main() -> None:
    program, worst = Path(sys.argv[1]).resolve(), 0.0
    print("Each cell has the larger job's CPU seconds and peak MiB, and their growth.")
    for job in sys.argv[2:] or JOBS:
        usual = JOBS[job][1]
        small, large = measure(program, job, usual), measure(program, job, 10 * usual)
        print(f"{job}, {usual:,} to {10 * usual:,}")
        for name, (seconds, peak) in large.items():
            slower, larger = seconds / small[name][0], peak / small[name][1]
            worst = max(worst, slower, larger)
            print(f"  {name:14}{seconds:6.2f} s {slower:5.1f}x {peak:6.0f} MiB {larger:4.1f}x")
    print(f"The most growth is {worst:.1f} times.")
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
