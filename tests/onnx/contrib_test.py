"""Tests, through the memfit program, the float ops that ONNX Runtime adds to ONNX."""

import numpy as np
import onnx
import pytest
from contrib_cases import Case, Known, all_cases, floats, group_query, ints, weights

CASES = all_cases(5)
LAST_OF_EACH_OP = list({case.op: case for case in CASES}.values())


@pytest.fixture
def saved(model):
    def save(proto):
        made = model("g (float x) => (float y) { y = Neg(x) }")
        onnx.save(proto, made.path)
        return made

    return save


def outputs_of(made, case, *flags):
    report = made.report("run", f"--output-dir={made.path.parent}/out", *flags, **case.feed())
    return [np.load(output["file"]) for output in report["outputs"]]


def assert_matches(outputs, case, tolerance=1e-5):
    assert outputs[0].dtype == next(x.dtype for x in case.operands if is_float(x))
    for got, wanted in zip(outputs, case.expected(), strict=True):
        assert got.shape == wanted.shape, case
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=str(case))


def is_float(operand):
    return operand is not None and operand.dtype.kind == "f"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_an_op_matches_its_formula(saved, case):
    assert_matches(outputs_of(saved(case.model()), case), case)


@pytest.mark.parametrize("case", LAST_OF_EACH_OP, ids=lambda case: case.op)
def test_a_float16_op_rounds_only_its_results(saved, case):
    case = case.in_float16()
    assert_matches(outputs_of(saved(case.model()), case), case, tolerance=2**-10)


@pytest.mark.parametrize("command", ["convert", "plan"])
def test_a_full_name_survives_a_saved_graph_or_plan(saved, command):
    case = group_query(1, 6, [2, 4], 5)
    made = saved(case.model())
    made.convert(command, "saved.txtpb")
    assert_matches(outputs_of(made, case), case)


def test_the_statistics_of_a_skip_norm_can_be_left_out(saved):
    case = Case("SkipSimplifiedLayerNormalization", *floats(2, 1, 3, 8), weights(8), outputs=4)
    proto = case.model()
    proto.graph.node[0].output[1:3] = ["", ""]
    del proto.graph.output[1:3]
    saved(proto).check(expected=[x.astype("f") for x in case.expected()[::3]], **case.feed())


def test_attention_is_fused_and_holds_its_weights_once(saved):
    case = Case("Attention", floats(1, 512, 64), weights(64, 192), weights(192), num_heads=2)
    plan = saved(case.model()).report("plan")
    assert plan["working_bytes"] < 512 * 512 * 4
    assert plan["weight_bytes"] < 1.1 * 64 * 192 * 4


def test_the_lengths_of_a_cache_are_data(saved):
    made = saved(group_query(1, 6, [0], 1, known=False).model())
    assert made.report("plan")["memory_mode"] == "static"
    for total in (1, 4, 6):
        case = group_query(1, 6, [total - 1], total, known=False)
        assert_matches(outputs_of(made, case), case)
    for last, total in ((6, 6), (-1, 4), (3, 7)):
        feed = group_query(1, 6, [last], total, known=False).feed()
        assert "'it'" in made.error("run", **feed)


def gelu_model(version):
    case = Case("Gelu", floats(3))
    proto = case.model()
    proto.opset_import[1].version = version
    return case, proto


def test_an_unknown_opset_matters_only_if_it_is_used(saved):
    case, proto = gelu_model(1)
    proto.opset_import.add(domain="com.example", version=99)
    assert_matches(outputs_of(saved(proto), case), case)
    assert "opset 2 of the domain 'com.microsoft'" in saved(gelu_model(2)[1]).error("plan")


def test_a_models_own_function_takes_the_place_of_an_op(saved):
    case, proto = gelu_model(2)
    header = '<domain: "com.microsoft", opset_import: ["" : 14]>'
    proto.functions.append(onnx.parser.parse_function(header + "Gelu (a) => (b) { b = Neg(a) }"))
    np.testing.assert_array_equal(outputs_of(saved(proto), case)[0], -case.operands[0])


def test_a_domain_cannot_be_part_of_an_ops_own_name(saved):
    proto = gelu_model(1)[1]
    proto.graph.node[0].domain, proto.graph.node[0].op_type = "", "com.microsoft.Gelu"
    assert "com.microsoft.Gelu" in saved(proto).error("plan")


X, ROW, TABLES = floats(2, 3, 8), weights(8), weights(2, 9, 4)
QKV = X, weights(8, 24), weights(24)
ONE = ints([1], np.int64).view(Known)
REFUSALS = [
    (Case("Attention", *QKV, num_heads=3), "'num_heads' must divide"),
    (Case("Attention", *QKV, num_heads=2, do_rotary=1), "'do_rotary' is not supported"),
    (Case("Attention", *QKV, num_heads=2, qkv_hidden_sizes=[8, 8]), "do not split into"),
    (Case("Attention", *QKV, ints([1, 2, 3]), num_heads=2), "a mask of the shape [3]"),
    (Case("Attention", *QKV, None, X, num_heads=2), "'past' is"),
    (Case("Attention", *QKV, None, None, X, num_heads=2), "'attention_bias' has the shape"),
    (Case("Attention", floats(8), *QKV[1:], num_heads=2), "rank must be at least 3"),
    (Case("MultiHeadAttention", X, num_heads=2), "without a 'value'"),
    (Case("MultiHeadAttention", X, X, X, ROW, num_heads=2), "'bias' has the shape"),
    (Case("MultiHeadAttention", X, X, X, num_heads=2, outputs=4), "'qk' is not supported"),
    (
        Case("MultiHeadAttention", X, *floats(2, 2, 4, 8), num_heads=2, unidirectional=1),
        "as many new keys as queries",
    ),
    (group_query(1, 3, [3], 9), "'total_sequence_length' of 9 does not fit"),
    (group_query(1, 3, [3], 4, kv_num_heads=3), "'kv_num_heads' of 3"),
    (group_query(1, 3, [3], 4, do_rotary=1), "'do_rotary' needs"),
    (group_query(1, 3, [3], 4, TABLES[0]), "must be given together"),
    (group_query(1, 3, [3], 4, sliding_window_cache=1), "'sliding_window_cache' is not supported"),
    (group_query(1, 3, [3], 4, k_quant_type="PER_TENSOR"), "'k_quant_type' is 'PER_TENSOR'"),
    (Case("RotaryEmbedding", X, ONE, *TABLES, num_heads=2), "'cos_cache' has the shape"),
    (Case("RotaryEmbedding", X, ONE, *TABLES, is_packed_batching=1), "'is_packed_batching'"),
    (Case("RelativePositionBias", weights(8, 2), ONE, ONE, max_distance=4), "'max_distance' of 4"),
    (Case("SkipLayerNormalization", X, floats(2, 8), ROW), "'skip' has the shape"),
    (
        Case("EmbedLayerNormalization", ints([[0] * 10]), None, *TABLES, None, *weights(2, 4)),
        "has 9 rows, for 10 tokens",
    ),
    (Case("GroupNorm", X[None], ROW, ROW, groups=3, activation=0), "do not make 3 groups"),
    (Case("BiasGelu", floats(), ROW), "rank must be at least 1"),
    (Case("BiasSplitGelu", floats(3), weights(3)), "cannot be halved"),
    (Case("BiasSoftmax", X, floats(5), is_inner_broadcast=0), "does not fit the data"),
    (Case("FusedMatMul", *floats(2, 4, 4), transBatchA=1), "of at least 3"),
    (Case("FusedGemm", *floats(2, 4, 4), activation="Erf"), "the activation 'Erf'"),
    (Case("FusedGemm", *floats(2, 4, 4), activation="Elu"), "needs its parameter 'alpha'"),
]


@pytest.mark.parametrize(("case", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_bad_or_unsupported_node_is_refused_by_name(saved, case, cause):
    message = saved(case.model()).error("plan")
    assert f"node 'it' (com.microsoft.{case.op})" in message and cause in message
