"""A model has the same parameters however they are stored."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization

import nbviz
from nbviz.tensors import format_bytes

NET = """g (float[1,3,6,6] x) => (float[1,5] y) {
    c = Conv(x, kernel, shift) big = Resize(c, , zoom) flat = Reshape(big, rows)
    h = MatMul(flat, matrix) y = Gemm(h, head, bias)}"""
SHAPES = {"kernel": (4, 3, 3, 3), "shift": (4,), "matrix": (256, 8), "head": (8, 5), "bias": (5,)}
COUNT = 108 + 4 + 2048 + 40 + 5


def count(source):
    return sum(var.size for var in nbviz.load(source).parameters)


@pytest.fixture
def net(model):
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(size=shape).astype("float32") for name, shape in SHAPES.items()}
    proto = model(NET, 21, zoom=np.float32([1, 1, 2, 2]), rows=np.int64([1, -1]), **arrays)
    del proto.opset_import[1:]
    return proto


def test_weights_in_constant_nodes(net, save):
    assert count(net) == COUNT
    for tensor in net.graph.initializer:
        net.graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
    del net.graph.initializer[:]
    assert count(net) == count(save(net)) == COUNT
    program = nbviz.trace(save(net), np.ones((1, 3, 6, 6), "float32"))
    assert program.var("y").summary and all(var.summary for var in program.parameters)
    page = nbviz.report(program, save(net).with_name("r.html")).read_text()
    assert f"in 5 tensors, {format_bytes(4 * COUNT)}" in page


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": np.ones((1, 3, 6, 6), "float32")}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_scales_and_zero_points_are_not_parameters(net, save, form, per_channel):
    path = save(net)
    out = path.with_name("int8.onnx")
    if form == "dynamic":
        quantization.quantize_dynamic(path, out, per_channel=per_channel)
    else:
        layout = quantization.QuantFormat[form]
        quantization.quantize_static(path, out, Samples(), layout, per_channel=per_channel)
    assert count(out) == COUNT
    assert sum(var.nbytes for var in nbviz.load(out).parameters) < 1.1 * COUNT


def test_an_int4_tensor_takes_half_a_byte_for_each_weight(model):
    text = """g (float[1,4] x) => (float[1,6] y) {
        w = DequantizeLinear<axis=0, block_size=2>(codes, scales) y = MatMul(x, w)}"""
    proto = model(text, 21, scales=np.ones((2, 6), "float32"))
    codes = helper.make_tensor("codes", onnx.TensorProto.INT4, (4, 6), [1] * 24)
    proto.graph.initializer.append(codes)
    assert [(var.size, var.nbytes) for var in nbviz.load(proto).parameters] == [(24, 12)]


def test_indices_and_literals_are_not_parameters(model):
    text = """g (float[2,3] x) => (float[] y) {
        six = Constant<value=float[1] {6}>() gain_weight = Constant<value=float[1] {2}>()
        Constant_output_0 = Constant<value=float[3] {1, 0, 0}>()
        a = Sum(x, six, gain_weight, Constant_output_0) y = Gather(a, picks)}"""
    program = nbviz.load(model(text, picks=np.int32([0, 1])))
    assert [var.name for var in program.parameters] == ["gain_weight"]


def test_a_functions_weight_counts_once(model):
    text = """g (float[3] x) => (float[3] y) {h = local.shift(x) y = local.shift(h)}
        <domain: "local", opset_import: ["": 18]>
        shift (a) => (b) {w = Constant<value=float[3] {1, 2, 3}>() b = Add(a, w)}"""
    assert count(model(text)) == 3


def test_equal_weights_count_each(model):
    proto = model("g (float[3] x) => (float[3] y) {y = Sum(x, a, b)}")
    zeros = numpy_helper.from_array(np.zeros(3, "float32"))
    for name in "ab":
        proto.graph.node.insert(0, helper.make_node("Constant", [], [name], value=zeros))
    assert count(proto) == 6
