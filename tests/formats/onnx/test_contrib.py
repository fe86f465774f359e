"""onnxruntime's own ops, against its schemas and its real results."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import nbviz
from nbviz.analysis import op_cost, op_kind
from nbviz.formats.onnx import contrib_shapes, contrib_slots


def f(*shape):
    return np.ones(shape, "float32")


def u(*shape):
    return np.ones(shape, "uint8")


def i(*shape):
    return np.ones(shape, "int32")


def q(*shape):
    """A quantised operand, with its scale and zero point."""
    return u(*shape), f(), u()


def attending(queries, keys, width, value_width=None):
    return 2 * queries * keys * (width + (value_width or width))


X, HEADS = f(2, 5, 16), {"num_heads": 2}
PRODUCT = 2 * 10 * 16 * 6
GROUPED = {"num_heads": 4, "kv_num_heads": 2}
LENGTHS = np.array([7], "int32"), np.array(8, "int32")
PACKED = {"K": 16, "N": 6, "block_size": 16}
NF4 = {"quant_type": 1}
# The type, inputs, attributes, number of outputs, and FLOPs if they are those of products.
CASES = [
    ("Attention", [X, f(16, 24), f(24)], HEADS, 1, 2 * 10 * 16 * 24 + attending(10, 5, 8)),
    (
        "Attention",
        [X, f(16, 24), f(24), None, f(2, 2, 2, 3, 4)],
        HEADS,
        2,
        2 * 10 * 16 * 24 + attending(10, 8, 8),
    ),
    (
        "Attention",
        [X, f(16, 14), f(14)],
        HEADS | {"qkv_hidden_sizes": [4, 4, 6]},
        1,
        2 * 10 * 16 * 14 + attending(10, 5, 4, 6),
    ),
    ("QAttention", [u(2, 5, 16), u(16, 24), f(24), f(), f()], HEADS, 1, 7680 + attending(10, 5, 8)),
    ("MultiHeadAttention", [X, f(2, 7, 16), f(2, 7, 4)], HEADS, 1, attending(10, 7, 16, 4)),
    ("MultiHeadAttention", [X, f(2, 2, 7, 8), f(2, 2, 7, 8)], HEADS, 1, attending(10, 7, 16)),
    (
        "MultiHeadAttention",
        [X, X, X, None, None, None, f(2, 2, 3, 8), f(2, 2, 3, 8)],
        HEADS,
        3,
        attending(10, 8, 16),
    ),
    (
        "GroupQueryAttention",
        [f(1, 5, 32), f(1, 5, 16), f(1, 5, 16), f(1, 2, 3, 8), f(1, 2, 3, 8), *LENGTHS],
        GROUPED,
        3,
        attending(5, 8, 32),
    ),
    (
        "GroupQueryAttention",
        [f(1, 5, 64), None, None, f(1, 2, 3, 8), f(1, 2, 3, 8), *LENGTHS],
        GROUPED,
        3,
        attending(5, 8, 32),
    ),
    ("FusedMatMul", [f(2, 16, 5), f(6, 16)], {"transA": 1, "transB": 1}, 1, PRODUCT),
    ("FusedMatMul", [f(16, 2, 5), f(2, 16, 6)], {"transA": 1, "transBatchA": 1}, 1, PRODUCT),
    ("FusedGemm", [f(10, 16), f(6, 16)], {"transB": 1, "activation": "Relu"}, 1, PRODUCT),
    ("DynamicQuantizeMatMul", [X, u(16, 6), f()], {}, 1, PRODUCT),
    ("MatMulIntegerToFloat", [u(2, 5, 16), u(16, 6), f(), f()], {}, 1, PRODUCT),
    ("MatMulNBits", [X, u(6, 1, 8), f(6)], PACKED, 1, PRODUCT),
    ("MatMulBnb4", [X, u(48), f(6)], PACKED | NF4, 1, PRODUCT),
    ("QGemm", [*q(10, 16), *q(16, 6)], {}, 1, PRODUCT),
    ("QGemm", [*q(10, 16), *q(16, 6), i(6), f(), u()], {}, 1, PRODUCT),
    ("FusedConv", [f(1, 3, 6, 6), f(4, 3, 3, 3)], {"activation": "Relu"}, 1, 2 * 27 * 64),
    ("QLinearConv", [*q(1, 6, 6, 3), *q(4, 3, 3, 3), f(), u()], {"channels_last": 1}, 1, 3456),
    (
        "DynamicQuantizeLSTM",
        [X, u(1, 16, 12), u(1, 3, 12), *[None] * 5, f(1, 12), u(1, 12), f(1, 12), u(1, 12)],
        {"hidden_size": 3},
        3,
        2 * 10 * 12 * (16 + 3),
    ),
    ("EmbedLayerNormalization", [i(2, 5), None, f(9, 4), f(7, 4), None, f(4), f(4)], {}, 2, 0),
    ("GatherBlockQuantized", [u(9, 16), i(2, 5), f(9, 2)], {"block_size": 16}, 1, 0),
    ("SkipLayerNormalization", [X, X, f(16)], {}, 1, None),
    ("SkipSimplifiedLayerNormalization", [X, X, f(16)], {}, 1, None),
    ("BiasGelu", [X, f(16)], {}, 1, None),
    ("QuickGelu", [X], {}, 1, None),
    ("RotaryEmbedding", [X, np.zeros(1, "int64"), f(9, 4), f(9, 4)], {}, 1, None),
    ("QLinearAdd", [*q(2, 1), *q(3), f(), u()], {}, 1, None),
    ("QLinearConcat", [f(), u(), *q(2, 3), *q(2, 4)], {"axis": 1}, 1, None),
    ("QLinearAveragePool", [*q(1, 3, 6, 6), f(), u()], {"kernel_shape": [2, 2]}, 1, None),
    ("QLinearGlobalAveragePool", [*q(1, 6, 6, 3), f(), u()], {"channels_last": 1}, 1, None),
    ("QuantizeLinear", [X, f(), np.ones((), "int8")], {}, 1, None),
    ("DequantizeLinear", [*q(2, 3)], {}, 1, None),
]


def one_op(op_type, arrays, attrs, outputs=1):
    names = ["" if array is None else f"x{at}" for at, array in enumerate(arrays)]
    stored = [numpy_helper.from_array(a, n) for a, n in zip(arrays, names, strict=True) if n]
    results = [f"y{at}" for at in range(outputs)]
    node = helper.make_node(op_type, names, results, domain="com.microsoft", **attrs)
    untyped = list(map(helper.make_empty_tensor_value_info, results))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "g", [], untyped, stored)
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def run(model):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})


@pytest.mark.parametrize(("op_type", "arrays", "attrs", "outputs", "flops"), CASES)
def test_types_and_costs_without_running(op_type, arrays, attrs, outputs, flops):
    model = one_op(op_type, arrays, attrs, outputs)
    (op,) = nbviz.load(model).ops
    real = [(array.shape, array.dtype.name) for array in run(model)]
    assert [(var.shape, var.dtype) for var in op.output_vars] == real
    assert op_kind(op) != "other"
    assert op_cost(op).flops == flops if flops is not None else op_cost(op).flops is not None


def test_slots_have_the_runtimes_names():
    assert contrib_slots.SLOTS.keys() == contrib_shapes.RULES.keys()
    schemas = [each for each in get_all_operator_schema() if each.domain == "com.microsoft"]
    for schema in (each for each in schemas if each.name in contrib_slots.SLOTS):
        sides = zip(contrib_slots.SLOTS[schema.name], (schema.inputs, schema.outputs), strict=True)
        for ours, theirs in sides:  # Later versions add slots at the end.
            assert ours[: len(theirs)] == [slot.name for slot in theirs][: len(ours)]


@pytest.mark.parametrize("bits", [4, 8])
def test_packed_weights_read_as_the_codes_that_the_runtime_multiplies(bits):
    packed = np.random.default_rng(0).integers(0, 256, (6, 2, 2 * bits), "uint8")
    attrs = {"K": 20, "N": 6, "bits": bits, "block_size": 16}
    model = one_op("MatMulNBits", [np.eye(20, dtype="float32"), packed, f(12)], attrs)
    program = nbviz.trace(model)
    weight = program.var("x1")
    assert (weight.shape, weight.dtype, weight.nbytes) == ((6, 20), f"uint{bits}", packed.nbytes)
    assert program.parameters[1:] == [weight]
    assert np.array_equal(weight.read().astype(int).T - 2 ** (bits - 1), run(model)[0])
    assert weight.summary.shape == (6, 20)


def test_a_packed_table_reads_as_the_rows_that_the_runtime_gathers():
    packed = np.random.default_rng(0).integers(0, 256, (3, 8), "uint8")
    arrays = [packed, np.arange(3), f(3, 1), np.zeros((3, 1), "uint8")]
    model = one_op("GatherBlockQuantized", arrays, {"block_size": 16})
    (table,) = nbviz.load(model).parameters
    assert np.array_equal(table.read().astype(int), run(model)[0])


def test_bitsandbytes_keeps_the_first_code_in_the_high_bits():
    packed = np.random.default_rng(0).integers(0, 256, 48, "uint8")
    model = one_op("MatMulBnb4", [np.eye(16, dtype="float32"), packed, f(6)], PACKED | NF4)
    codes = nbviz.load(model).var("x1").read().astype(int).T.ravel()
    # NF4's sixteen values rise with their codes.
    assert np.all(np.diff(run(model)[0].ravel()[np.argsort(codes)]) >= 0)


def test_packed_experts_count_and_cost_as_plain_ones():
    def load(op_type, first, second):
        arrays = [f(10, 16), f(10, 4), *first, None, *second]
        return nbviz.load(one_op(op_type, arrays, {"k": 2, "activation_type": "relu"}))

    plain = load("MoE", [f(4, 8, 16)], [f(4, 16, 8)])
    packed = load("QMoE", [u(4, 8, 8), f(4, 8)], [u(4, 16, 4), f(4, 16)])
    assert [var.shape for var in packed.parameters] == [var.shape for var in plain.parameters]
    assert op_cost(packed.ops[0]).flops == op_cost(plain.ops[0]).flops == 2 * 10 * 2 * 256


def test_sizes_that_the_bytes_cannot_hold_are_not_believed():
    model = one_op("MatMulNBits", [X, u(6, 1, 8), f(6)], PACKED | {"K": 2**40})
    assert nbviz.load(model).var("x1").shape == (6, 1, 8)
