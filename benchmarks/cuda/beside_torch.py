"""Checks and times memfit beside PyTorch on a GPU, in float32 without TF32. Run by check.sh.

models     prints each network's error against PyTorch on the CPU, and fails above the tolerance
benchmark  prints times from a host input to a host output, and memory beyond the weights
concat     prints the time of a concat of 1000 tensors that are on the GPU

Each network has a process of its own, since exporting and compiling are slow. Nothing is timed
until all are prepared, and then one at a time.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path
from typing import Any

import networks
import numpy as np
import torch

TOLERANCE = 1e-4
REPEAT = 100
WATCH_SECONDS = 0.01
MIB = 2**20


@dataclass
class Memfit:
    programs: Path
    libraries: str
    device: str
    folder: Path

    def start(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [str(self.programs / program), *arguments],
            stdout=subprocess.PIPE,
            env={**os.environ, "LD_LIBRARY_PATH": self.libraries},
        )

    def export(self, model: torch.nn.Module, sample: torch.Tensor) -> None:
        """Writes the network and its input for the runs that follow."""
        path = self.folder / "model.onnx"
        torch.onnx.export(model, (sample,), path, opset_version=17, dynamo=False)
        np.save(self.folder / "input.npy", sample.numpy())

    def start_run(self, *flags: str) -> subprocess.Popen[bytes]:
        files = [f"{self.folder}/model.onnx", f"--input={self.folder}/input.npy"]
        common = ["--json", f"--device={self.device}", f"--output-dir={self.folder}"]
        return self.start("memfit", "run", *files, *common, *flags)


def result_of(process: subprocess.Popen[bytes]) -> Any:
    output = process.communicate()[0]
    if process.returncode != 0:
        sys.exit(process.returncode)
    return json.loads(output)


def median_ms(run: Callable[[], Any]) -> float:
    times = []
    for _ in range(10 + REPEAT):
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[10:])


def check(memfit: Memfit, name: str) -> bool:
    model, sample = networks.make(name)
    memfit.export(model, sample)
    expected = model(sample).numpy()
    errors = []
    replayed = {}
    for mode in ("static", "dynamic"):
        result = result_of(memfit.start_run(f"--memory={mode}", "--repeat=2"))
        replayed[mode] = result["replayed"]
        output = np.load(result["outputs"][0]["file"])
        errors.append(float(np.abs(output - expected).max() / np.abs(expected).max()))
    passed = replayed["static"] and all(error <= TOLERANCE for error in errors)
    verdict = "passed" if passed else "FAILED"
    if not replayed["static"]:
        verdict += ": the static plan was not replayed as a CUDA graph"
    print(f"{name:20} static {errors[0]:.1e}  dynamic {errors[1]:.1e}  {verdict}", flush=True)
    return passed


def watched_run(memfit: Memfit) -> tuple[Any, int]:
    """Times the exported network. With it, what that took of the GPU beyond arena and weights."""
    least_free = free_before = torch.cuda.mem_get_info()[0]
    watched = memfit.start_run("--memory=static", f"--repeat={REPEAT}")
    while watched.poll() is None:
        least_free = min(least_free, torch.cuda.mem_get_info()[0])
        time.sleep(WATCH_SECONDS)
    result = result_of(watched)
    if not result["replayed"]:
        raise RuntimeError("the static plan was not replayed as a CUDA graph")
    return result, free_before - least_free - result["gpu_arena_bytes"] - result["weight_bytes"]


def benchmark(memfit: Memfit, name: str, everyone: Barrier, gpu: Lock) -> None:
    model, sample = networks.make(name)
    memfit.export(model, sample)
    compiled = torch.compile(model.cuda(), mode="reduce-overhead")
    for _ in range(3):  # What the libraries keep from now on is not counted.
        model(sample.cuda())
        compiled(sample.cuda()).cpu()
    everyone.wait()
    with gpu:
        ours, unplanned = watched_run(memfit)
        compiled_ms = median_ms(lambda: compiled(sample.cuda()).cpu())
        held = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        eager_ms = median_ms(lambda: model(sample.cuda()).cpu())
        peak = torch.cuda.max_memory_allocated() - held
    everyone.wait()  # A process that ends frees memory, and takes the GPU's time.
    lean = result_of(memfit.start_run("--goal=memory"))
    print(
        f"{name:20} ms: {ours['median_ms']:.3f}, eager {eager_ms:.3f}, compiled {compiled_ms:.3f}"
        f"  MiB: {ours['gpu_arena_bytes'] / MIB:.2f},"
        f" for memory {lean['gpu_arena_bytes'] / MIB:.2f}, eager {peak / MIB:.2f},"
        f" from the driver beyond the plan {unplanned / MIB:.0f}",
        flush=True,
    )


def concat(memfit: Memfit) -> None:
    for axis in (0, 1):
        parts = [torch.randn(64, 64, device="cuda") for _ in range(1000)]
        theirs = median_ms(lambda: torch.cat(parts, axis))  # noqa: B023
        ours = result_of(memfit.start("concat", "1000", "64", str(axis)))
        print(f"1000 of 64x64 on axis {axis}: {ours:.3f} ms, torch.cat {theirs:.3f} ms")


def work(arguments: argparse.Namespace, name: str, everyone: Barrier, gpu: Lock) -> None:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(2)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    # ONNX has no form of the fused attention layer that PyTorch otherwise takes for inference.
    torch.backends.mha.set_fastpath_enabled(False)
    with tempfile.TemporaryDirectory() as folder:
        memfit = Memfit(arguments.programs, arguments.libraries, arguments.device, Path(folder))
        try:
            if arguments.part == "models":
                sys.exit(0 if check(memfit, name) else 1)
            elif arguments.part == "concat":
                concat(memfit)
            else:
                benchmark(memfit, name, everyone, gpu)
        except BaseException:
            everyone.abort()
            raise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True)
    parser.add_argument("--libraries", default="")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("part", choices=["models", "benchmark", "concat"])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(networks.NETWORKS))
    arguments = parser.parse_args()
    names = ["concat"] if arguments.part == "concat" else arguments.names or list(networks.NETWORKS)
    # This process has not touched the GPU, so it can fork.
    context = multiprocessing.get_context("fork")
    shared = context.Barrier(len(names)), context.Lock()
    workers = [context.Process(target=work, args=(arguments, name, *shared)) for name in names]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return 1 if any(worker.exitcode for worker in workers) else 0


if __name__ == "__main__":
    sys.exit(main())
