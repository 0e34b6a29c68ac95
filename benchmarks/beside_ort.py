"""Prints memfit's time beside ONNX Runtime's and OpenVINO's. compare.sh sets up what it needs.

NAME.npz beside NAME.onnx may hold an array for each input, and the expected one for each output.
Otherwise the inputs are made up, and ONNX Runtime's outputs are the expected ones.
"""

import argparse
import functools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
SECONDS_A_ROUND = 0.5
TOLERANCE = 1e-4


@dataclass
class Result:
    ours_ms: float
    theirs_ms: list[float]
    error: float  # The largest difference, over the largest expected magnitude.

    def speeds(self) -> list[float]:
        return [theirs / self.ours_ms for theirs in self.theirs_ms]


def open_session(model: Path | bytes, threads: int, exact: bool = False) -> Any:
    """With `exact`, sums of 8-bit products do not saturate on a processor without VNNI."""
    options = onnxruntime.SessionOptions()
    if exact:
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@functools.cache
def ort_saturates() -> bool:
    """Whether ONNX Runtime's default clamps pairs of products to 16 bits, as it does on AVX2."""
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
      g (uint8[8, 64] a, int8[64, 8] b) => (int32[8, 8] y) { y = MatMulInteger(a, b) }""")
    inputs = {"a": np.full((8, 64), 255, np.uint8), "b": np.full((64, 8), 127, np.int8)}
    (sums,) = open_session(model.SerializeToString(), 1).run(None, inputs)
    return bool((sums != 64 * 255 * 127).any())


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


def median_ms(run: Callable[[], object], seconds: float = SECONDS_A_ROUND) -> float:
    times: list[float] = []
    while len(times) < 5 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])


def time_ort(
    model: Path, inputs: Arrays, threads: int, seconds: float = SECONDS_A_ROUND, exact: bool = False
) -> float:
    """The session ends here, so that its spinning threads do not slow memfit."""
    session = open_session(model, threads, exact)
    return median_ms(lambda: session.run(None, inputs), seconds)


def openvino_run(model: Path, inputs: Arrays, threads: int) -> Callable[[], object]:
    import openvino  # Slow to load, and only this needs it.

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)


def time_openvino(model: Path, inputs: Arrays, threads: int) -> float:
    return median_ms(openvino_run(model, inputs, threads))


def relative_error(got: NDArray[Any], expected: NDArray[Any]) -> float:
    wanted = expected.astype(np.float64)
    return float(np.abs(got - wanted).max(initial=0) / np.abs(wanted).max(initial=1e-30))


def run_command(memfit: str, model: Path, inputs: Arrays, threads: int, folder: str) -> list[str]:
    """Writes the inputs to `folder`, where the command also leaves its outputs."""
    command = [memfit, "run", str(model), "--json", f"--threads={threads}", "--output-dir", folder]
    for index, (name, array) in enumerate(inputs.items()):
        np.save(f"{folder}/input {index}.npy", array)
        command += ["--input", f"{name}={folder}/input {index}.npy"]
    return command


def memfit_outputs(memfit: str, model: Path, inputs: Arrays) -> list[NDArray[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        report = json.loads(subprocess.check_output(run_command(memfit, model, inputs, 1, folder)))
        return [np.load(output["file"]) for output in report["outputs"]]


def compare(
    args: argparse.Namespace, model: Path, inputs: Arrays, expected: Arrays, threads: int
) -> Result:
    peers: list[Callable[[Path, Arrays, int], float]]
    peers = [time_ort, time_openvino] if args.openvino else [time_ort]
    with tempfile.TemporaryDirectory() as folder:
        command = run_command(args.memfit, model, inputs, threads, folder)
        ours, theirs = [], []
        for _ in range(args.rounds):
            theirs.append([peer(model, inputs, threads) for peer in peers])
            repeat = max(3, round(1000 * SECONDS_A_ROUND / theirs[-1][0]))
            report = json.loads(subprocess.check_output([*command, f"--repeat={repeat}"]))
            ours.append(report["median_ms"])
        errors = [
            relative_error(np.load(o["file"]), expected[o["name"]]) for o in report["outputs"]
        ]
    return Result(min(ours), np.min(theirs, axis=0).tolist(), float(np.max(errors)))


def print_row(cells: list[str]) -> None:
    print(
        f"| {cells[0]:<22} | " + " | ".join(f"{cell:>9}" for cell in cells[1:]) + " |", flush=True
    )


def print_head(cells: list[str]) -> None:
    print()
    print_row(cells)
    print_row(["---"] + ["--:"] * (len(cells) - 1))


def models_in(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Path]:
    models = [m for m in sorted(args.folder.glob("*.onnx")) if not args.only or m.stem in args.only]
    if not models:
        parser.error(f"there is no such .onnx file in {args.folder}")
    return models


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memfit", required=True)
    parser.add_argument("--openvino", action="store_true", help="time that as well, in float32")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="each side's best median counts")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    args = parser.parse_args()
    models = models_in(parser, args)

    peers = {"ORT": "onnxruntime"} | ({"OpenVINO": "openvino"} if args.openvino else {})
    versions = " and ".join(f"{name} {metadata.version(peer)}" for name, peer in peers.items())
    print(f"The columns of {versions} have their times over memfit's.")
    columns = [f"{what} ({n})" for n in args.threads for what in ("ms", *peers)]
    print_head(["Model", "Error", *columns])
    speeds, failures = [], 0
    for model in models:
        try:
            inputs, expected = load_case(model)
            results = [compare(args, model, inputs, expected, n) for n in args.threads]
        except Exception as error:  # One model that either side refuses should not cost the others.
            print(f"{model.name}: {error}", file=sys.stderr)
            failures += 1
            continue
        worst = np.max([result.error for result in results])
        failures += not worst <= TOLERANCE
        speeds.append([result.speeds() for result in results])
        cells = [cell for result in results for cell in (result.ours_ms, *result.speeds())]
        print_row([model.stem, f"{worst:.1e}", *(f"{cell:.2f}" for cell in cells)])
    if speeds:
        means = [["", *(f"{x:.2f}" for x in row)] for row in np.exp(np.log(speeds).mean(axis=0))]
        print_row(["Geometric mean", "", *(cell for row in means for cell in row)])
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
