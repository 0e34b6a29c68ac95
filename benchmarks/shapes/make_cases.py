"""Usage: make_cases.py MODEL.onnx FOLDER COUNT

Writes inputs of COUNT different batch sizes and lengths for a BERT-like text encoder, with ONNX
Runtime's outputs for them, as the shapes benchmark reads them.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

MAX_BATCH, MAX_LENGTH = 8, 128


def main(model: str, folder: str, count: str) -> None:
    session = onnxruntime.InferenceSession(model)
    random = np.random.default_rng(0)
    for case, drawn in enumerate(random.permutation(MAX_BATCH * MAX_LENGTH)[: int(count)]):
        batch, length = 1 + drawn // MAX_LENGTH, 1 + drawn % MAX_LENGTH
        made = {
            "input_ids": random.integers(1000, 20000, (batch, length)),
            "attention_mask": np.arange(length) <= random.integers(0, length, (batch, 1)),
            "token_type_ids": random.integers(0, 2, (batch, length)),
        }
        inputs = {port.name: made[port.name].astype(np.int64) for port in session.get_inputs()}
        target = Path(folder, f"{case:04}")
        target.mkdir(parents=True, exist_ok=True)
        for stem, arrays in (("input", inputs.values()), ("output", session.run(None, inputs))):
            for index, array in enumerate(arrays):
                np.save(target / f"{stem}_{index}.npy", array)


if __name__ == "__main__":
    main(*sys.argv[1:])
