"""Tests RNN, GRU, LSTM and DynamicQuantizeLSTM against formulas in float64."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEFAULTS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# Each activation's formula, and the defaults of the parameters that it takes.
ACTIVATIONS = {
    "Affine": (lambda x, a, b: a * x + b, 1, 0),
    "Elu": (lambda x, a: np.where(x < 0, a * np.expm1(x), x), 1),
    "HardSigmoid": (lambda x, a, b: np.clip(a * x + b, 0, 1), 0.2, 0.5),
    "LeakyRelu": (lambda x, a: np.where(x < 0, a * x, x), 0.01),
    "Relu": (lambda x: np.maximum(x, 0),),
    "ScaledTanh": (lambda x, a, b: a * np.tanh(b * x), 1, 1),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)),),
    "Softplus": (lambda x: np.logaddexp(x, 0),),
    "Softsign": (lambda x: x / (1 + abs(x)),),
    "Tanh": (np.tanh,),
    "ThresholdedRelu": (lambda x, a: np.where(x > a, x, 0), 1),
}
INPUTS = ["X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P"]
PARAMETERS = ["W_scale", "W_zero_point", "R_scale", "R_zero_point"]
CELLS = [
    pytest.param("RNN", {}, id="RNN"),
    pytest.param("GRU", {}, id="GRU"),
    pytest.param("GRU", {"linear_before_reset": 1}, id="linear GRU"),
    pytest.param("LSTM", {}, id="LSTM"),
]
BOTH = {"direction": "bidirectional"}


def rounded_to_bytes(x):
    """The numbers that `x` stands for after DynamicQuantizeLinear."""
    x = np.float32(x)
    low, high = x.min(initial=0), x.max(initial=0)
    scale = (high - low) / np.float32(255) or np.float32(1)
    zero = np.rint(-low / scale)
    return (np.clip(np.rint(x / scale) + zero, 0, 255) - zero) * np.float64(scale)


class Layer:
    """One node with random operands. Those in `fed` are inputs, and the others constants."""

    def __init__(self, op, steps=5, batch=3, units=7, dtype=np.float32, **attributes):
        self.op, self.attributes = op, {"hidden_size": units, **attributes}
        self.directions = count = 2 if attributes.get("direction") == "bidirectional" else 1
        self.fed = {"X", "sequence_lens", "initial_h", "initial_c"}
        self.outputs = ["Y", "Y_h", "Y_c"][: 3 if op == "LSTM" else 2]
        self.random = np.random.default_rng(units)
        sums, state = GATES[op] * units, (count, batch, units)
        shapes = {"X": (steps, batch, 6), "W": (count, sums, 6), "R": (count, sums, units)}
        shapes |= {"B": (count, 2 * sums), "initial_h": state}
        if op == "LSTM":
            shapes |= {"initial_c": state, "P": (count, 3 * units)}
        self.operands = {
            name: dtype(self.random.uniform(-1, 1, shape) / (units**0.5 if name == "R" else 1))
            for name, shape in shapes.items()
        }

    def quantize(self, dtype, per_column):
        """Makes this a DynamicQuantizeLSTM."""
        limits = np.iinfo(dtype)
        for name in "WR":
            count, sums, depth = self.operands[name].shape
            shape = (count, sums) if per_column else (count,)
            middle = (limits.min + limits.max + 1) // 2
            zero_point = middle + self.random.integers(-9, 9, shape)
            elements = self.random.integers(limits.min, limits.max + 1, (count, depth, sums))
            self.operands |= {
                name: dtype(elements),
                f"{name}_scale": np.float32(self.random.uniform(0.5, 1, shape) / 128 / depth**0.5),
                f"{name}_zero_point": dtype(zero_point),
            }

    @property
    def quantized(self):
        return "W_scale" in self.operands

    def in_layout(self):
        """The operands as the node takes them."""
        swapped = ["X", "initial_h", "initial_c"] if self.attributes.get("layout") else []
        return {
            name: np.ascontiguousarray(x.swapaxes(0, 1)) if name in swapped else x
            for name, x in self.operands.items()
        }

    def feed(self):
        return {name: x for name, x in self.in_layout().items() if name in self.fed}

    def proto(self):
        names = [name if name in self.operands else "" for name in INPUTS + PARAMETERS]
        while not names[-1]:
            names.pop()
        op, domain = ("DynamicQuantizeLSTM", "com.microsoft") if self.quantized else (self.op, "")
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed().items()
        ]
        graph = helper.make_graph(
            [helper.make_node(op, names, self.outputs, domain=domain, **self.attributes)],
            "layer",
            ports,
            [helper.make_empty_tensor_value_info(name) for name in self.outputs if name],
            [
                numpy_helper.from_array(x, n)
                for n, x in self.in_layout().items()
                if n not in self.fed
            ],
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def activations(self):
        given = [iter(self.attributes.get(f"activation_{name}", [])) for name in ["alpha", "beta"]]
        for name in self.attributes.get("activations", DEFAULTS[self.op] * self.directions):
            formula, *defaults = ACTIVATIONS[name]
            taken = [next(each, default) for each, default in zip(given, defaults, strict=False)]
            yield lambda x, formula=formula, taken=taken: formula(x, *taken)

    def operand(self, name, direction, size):
        return (
            np.float64(self.operands[name][direction]) if name in self.operands else np.zeros(size)
        )

    def weights(self, name, direction):
        """A matrix with a column for each unit of each gate."""
        matrix = np.float64(self.operands[name][direction])
        if not self.quantized:
            return matrix.T
        zero_point = self.operands[f"{name}_zero_point"][direction]
        return (matrix - zero_point) * self.operands[f"{name}_scale"][direction]

    def step(self, direction, x, h, c):
        gates, limit = GATES[self.op], self.attributes.get("clip", np.inf)
        each = len(DEFAULTS[self.op])
        functions = list(self.activations())[direction * each :]

        def gate(index, total):
            return functions[index](np.clip(total, -limit, limit))

        w_bias, r_bias = np.split(self.operand("B", direction, 2 * gates * h.size), 2)
        r = self.weights("R", direction)
        u = np.split(x @ self.weights("W", direction) + w_bias, gates)
        v = np.split((rounded_to_bytes(h) if self.quantized else h) @ r + r_bias, gates)
        if self.op == "RNN":
            return gate(0, u[0] + v[0]), c
        if self.op == "GRU":
            update, reset = gate(0, u[0] + v[0]), gate(0, u[1] + v[1])
            linear = self.attributes.get("linear_before_reset")
            rest = reset * v[2] if linear else ((reset * h) @ r + r_bias)[2 * h.size :]
            return (1 - update) * gate(1, u[2] + rest) + update * h, c
        p = np.split(self.operand("P", direction, 3 * h.size), 3)
        admit = gate(0, u[0] + v[0] + p[0] * c)
        keep = 1 - admit if self.attributes.get("input_forget") else gate(0, u[2] + v[2] + p[2] * c)
        c = keep * c + admit * gate(1, u[3] + v[3])
        return gate(0, u[1] + v[1] + p[1] * c) * functions[2](c), c

    def expected(self):
        x = self.operands["X"]
        dtype, (steps, batch, _), units = x.dtype, x.shape, self.attributes["hidden_size"]
        x = rounded_to_bytes(x) if self.quantized else np.float64(x)
        y = np.zeros((steps, self.directions, batch, units))
        states = np.zeros((2, self.directions, batch, units))
        for direction, row in np.ndindex(self.directions, batch):
            h = self.operand("initial_h", direction, (batch, units))[row]
            c = self.operand("initial_c", direction, (batch, units))[row]
            times = range(self.operands.get("sequence_lens", [steps] * batch)[row])
            backwards = direction == 1 or self.attributes.get("direction") == "reverse"
            for time in reversed(times) if backwards else times:
                h, c = self.step(direction, x[time, row], h, c)
                y[time, direction, row] = h
                states[:, direction, row] = h, c
        if self.attributes.get("layout"):
            y, states = y.transpose(2, 0, 1, 3), states.swapaxes(1, 2)
        results = zip(self.outputs, [y, *states], strict=False)
        return [result.astype(dtype) for name, result in results if name]


@pytest.fixture
def saved(model):
    def save(layer):
        made = model("g (float x) => (float y) { y = Neg(x) }")
        onnx.save(layer.proto(), made.path)
        return made

    return save


@pytest.fixture
def check(saved):
    def run(layer, *flags, tolerance=2e-5):
        expected = layer.expected()
        return saved(layer).check(*flags, expected=expected, tolerance=tolerance, **layer.feed())

    return run


@pytest.mark.parametrize("op, attributes", CELLS)
@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sequences_of_different_lengths(check, op, attributes, layout, direction, dtype):
    layer = Layer(op, batch=5, dtype=dtype, layout=layout, direction=direction, **attributes)
    layer.operands["sequence_lens"] = np.int32([2, 4, 0, 3, 1])
    check(layer)


@pytest.mark.parametrize("op, attributes", CELLS)
@pytest.mark.parametrize(
    "batch, units, direction, threads",
    [
        (1, 64, "forward", 1),
        (1, 125, "bidirectional", 2),
        (1, 299, "reverse", 3),
        (2, 280, "bidirectional", 8),
        (51, 83, "forward", 1),
        (13, 40, "forward", 4),
    ],
)
def test_sizes_with_tails_on_several_threads(
    check, op, attributes, batch, units, direction, threads
):
    layer = Layer(op, 4, batch, units, direction=direction, **attributes)
    assert "reference_steps" not in check(layer, f"--threads={threads}")


@pytest.mark.parametrize("op, attributes", CELLS)
def test_weights_that_are_inputs(check, op, attributes):
    layer = Layer(op, units=70, **BOTH, **attributes)
    layer.fed = set(INPUTS)
    assert "reference_steps" not in check(layer)


@pytest.mark.parametrize("op, attributes", CELLS)
def test_float16_rounds_only_the_results(check, op, attributes):
    layer = Layer(op, dtype=np.float16, **BOTH, **attributes)
    assert "reference_steps" not in check(layer, tolerance=2**-10)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_activations_take_the_parameters_in_turn(check, name, dtype):
    names = ["Sigmoid", name, "Softsign", "HardSigmoid", "Tanh", name]
    parameters = {"activation_alpha": [0.25, 0.375, 0.5], "activation_beta": [0.75, 0.625, 0.125]}
    check(Layer("LSTM", dtype=dtype, activations=names, **parameters, **BOTH))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "op, attributes",
    [
        ("RNN", {"clip": 0.5, "activations": ["Relu", "Tanh"]}),
        ("GRU", {"clip": 0.5}),
        ("GRU", {"activations": ["HardSigmoid", "LeakyRelu"], "linear_before_reset": 1}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
    ],
)
def test_other_attributes(check, op, attributes, dtype):
    check(Layer(op, dtype=dtype, **attributes))


@pytest.mark.parametrize("outputs", [["Y"], ["", "Y_h"], ["", "", "Y_c"], ["Y", "", "Y_c"]])
def test_optional_inputs_and_outputs_can_be_left_out(check, outputs):
    layer = Layer("LSTM", **BOTH)
    layer.outputs = outputs
    layer.operands = {name: layer.operands[name] for name in "XWR"}
    check(layer)


@pytest.mark.parametrize("steps, batch", [(0, 2), (3, 0)])
def test_empty_inputs(check, steps, batch):
    check(Layer("LSTM", steps, batch))


def test_a_nan_stays_in_its_own_sequence(check):
    layer = Layer("LSTM")
    layer.operands["X"][2, 1, 0] = np.nan
    check(layer)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize("batch, units, fed", [(1, 131, ""), (8, 21, ""), (2, 5, "R")])
def test_quantized_weights(check, dtype, per_column, batch, units, fed):
    layer = Layer("LSTM", 3, batch, units, **BOTH)
    layer.quantize(dtype, per_column)
    layer.fed |= set(fed)
    # A hidden state that lies beside a tie may be rounded the other way.
    report = check(layer, "--threads=4", tolerance=2e-3)
    assert fed or "Recur" not in report.get("reference_steps", {})


def test_quantized_weights_stay_narrow(saved):
    layer = Layer("LSTM", units=256)
    layer.quantize(np.int8, per_column=False)
    assert saved(layer).report("plan")["weight_bytes"] < 1.5 * layer.operands["R"].size


@pytest.mark.parametrize("command, name", [("convert", "saved.json"), ("plan", "saved.binpb")])
def test_a_list_of_strings_survives_saving(saved, command, name):
    layer = Layer("GRU", activations=["HardSigmoid", "Softsign"])
    made = saved(layer)
    made.convert(command, name)
    made.check(expected=layer.expected(), **layer.feed())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [-1, 6])
def test_a_length_out_of_range_fails_the_run(saved, length, dtype):
    layer = Layer("GRU", dtype=dtype)
    layer.operands["sequence_lens"] = np.int32([5, length, 5])
    assert f"'sequence_lens' holds {length}" in saved(layer).error("run", **layer.feed())


@pytest.mark.parametrize(
    "attributes, message",
    [
        ({"activations": ["Tanh"]}, "'activations' has 1 names, but must have 3"),
        ({"activations": ["Tanh", "Gelu", "Tanh"]}, "there is no activation 'Gelu'"),
        ({"activations": "Tanh"}, "must be a list of strings"),
        ({"clip": -1.0}, "'clip' is -1"),
        ({"direction": "sideways"}, "sideways"),
        ({"hidden_size": 8}, "'hidden_size' is 8, but 'R' has 7"),
        ({"layout": 2}, "'layout' is 2"),
    ],
)
def test_bad_attributes_are_refused(saved, attributes, message):
    assert message in saved(Layer("LSTM", **attributes)).error("plan")


@pytest.mark.parametrize("name", ["W", "R", "B", "initial_h", "initial_c", "P"])
def test_bad_shapes_are_refused(saved, name):
    layer = Layer("LSTM")
    layer.operands[name] = layer.operands[name][:, 1:]
    assert f"'{name}'" in saved(layer).error("plan")
