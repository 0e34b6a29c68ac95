"""The fixture that writes a model from ONNX's text syntax, and calls the real program on it."""

import json
import os
import subprocess

import numpy as np
import onnx
import onnx.parser
import onnx.reference
import pytest
from onnx import numpy_helper

HEADER = '<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>\n'


@pytest.fixture
def model(tmp_path):
    class Model:
        def __init__(self, text, opset=21):
            self.proto = onnx.parser.parse_model(HEADER.format(opset=opset) + text)
            self.path = tmp_path / "model.onnx"
            onnx.save(self.proto, self.path)

        def call(self, command, *flags, **inputs):
            for name, array in inputs.items():
                np.save(tmp_path / f"{name}.npy", array)
                flags += (f"--input={name}={tmp_path}/{name}.npy",)
            line = [os.environ["MEMFIT"], command, self.path, "--json", *flags]
            return subprocess.run(line, capture_output=True, text=True, timeout=120)

        def report(self, command, *flags, **inputs):
            done = self.call(command, *flags, **inputs)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        def error(self, command, *flags, **inputs):
            done = self.call(command, *flags, **inputs)
            assert (done.returncode, done.stdout) == (1, "")
            return done.stderr

        def check(self, *flags, expected=None, tolerance=1e-5, **inputs):
            report = self.report("run", f"--output-dir={tmp_path}/out", *flags, **inputs)
            expected = expected or onnx.reference.ReferenceEvaluator(self.proto).run(None, inputs)
            for output, wanted in zip(report["outputs"], expected, strict=True):
                got = np.load(output["file"])
                np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)
            return report

        def convert(self, command, name, *flags):
            self.report(command, f"-o{tmp_path / name}", *flags)
            self.path = tmp_path / name

    return Model


@pytest.fixture
def nodes(model):
    """A model whose output is y. Its inputs take any array, and the keywords are its constants."""

    def make(text, inputs="x", opset=21, producer="", **constants):
        ports = ", ".join(f"float[] {name}" for name in inputs.split())
        made = model(f"g ({ports}) => (float[] y) {{ {text} }}", opset)
        made.proto.producer_name = producer
        for name, array in constants.items():
            made.proto.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        onnx.save(made.proto, made.path)
        return made

    return make
