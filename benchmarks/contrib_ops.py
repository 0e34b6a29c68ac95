"""Compares memfit's com.microsoft float ops with ONNX Runtime's CPU kernels, one node at a time.

Usage: contrib_ops.py MEMFIT [--lengths 1 5 70] [--only OP] [--float16] [-- FLAGS OF `memfit run`]

The variants are those of tests/onnx/contrib_cases.py. Each mismatch is printed. A variant that
ONNX Runtime cannot run on the CPU is compared with its NumPy formula instead.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]


def run_memfit(command: Sequence[str], case: Any) -> Arrays:
    """Raises a RuntimeError with the program's message if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(case.model().SerializeToString())
        line = [*command, f"{folder}/model.onnx", "--json", f"--output-dir={folder}/out"]
        for name, array in case.feed().items():
            np.save(f"{folder}/{name}.npy", array)
            line.append(f"--input={name}={folder}/{name}.npy")
        done = subprocess.run(line, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"exit status {done.returncode}: {done.stderr.strip()}")
        return [np.load(output["file"]) for output in json.loads(done.stdout)["outputs"]]


def run_ort(case: Any) -> Arrays | None:
    """Returns None if ONNX Runtime refuses the case."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(case.model().SerializeToString(), options)
        outputs = list(session.run(None, case.feed()))
    except Exception:  # ONNX Runtime's errors share no other base class.
        return None
    if case.op == "GroupQueryAttention" and case.operands[3] is not None:
        # Here ONNX Runtime clears the unused rows of a cache of fixed capacity. They keep their
        # contents if the past and the present share a buffer, as they do in memfit.
        for present, past in zip(outputs[1:], case.operands[3:5], strict=True):
            if present.shape == past.shape:
                np.copyto(present, past, where=~present.any(3, keepdims=True))
    return outputs


def differences(actual: Arrays, expected: Arrays, tolerance: float) -> Iterator[str]:
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if got.shape != wanted.shape:
            yield f"output {index} has the shape {got.shape}, not {wanted.shape}"
        elif not np.allclose(got, wanted, tolerance, tolerance):
            yield f"output {index} is off by {np.abs(got.astype(float) - wanted).max():.3g}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memfit")
    parser.add_argument("flags", nargs="*")
    parser.add_argument("--lengths", type=int, nargs="+", default=[1, 5, 70])
    parser.add_argument("--only", default="", help="a part of the names of the ops to compare")
    parser.add_argument("--float16", action="store_true")
    arguments = parser.parse_intermixed_args()
    onnxruntime.set_default_logger_severity(4)
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/onnx"))
    all_cases = importlib.import_module("contrib_cases").all_cases
    cases = [case for n in arguments.lengths for case in all_cases(n) if arguments.only in case.op]
    failed = by_formula = 0
    for case in cases:
        case = case.in_float16() if arguments.float16 else case
        expected = run_ort(case)
        by_formula += expected is None
        try:
            actual = run_memfit([arguments.memfit, "run", *arguments.flags], case)
            tolerance = 1e-2 if arguments.float16 else 2e-5
            faults = list(differences(actual, expected or case.expected(), tolerance))
        except RuntimeError as error:
            faults = [str(error)]
        failed += bool(faults)
        for fault in faults:
            print(f"{case}: {fault}", flush=True)
    print(f"{failed} of {len(cases)} variants differ; {by_formula} were compared with NumPy")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
