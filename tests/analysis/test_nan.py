"""The NaN origin in programs from files. The tracers' own tests cover PyTorch and JAX."""

import numpy as np
import onnx.parser
import paddle

import nbviz
from nbviz.analysis import find_nan

SOFTMAX = """
<ir_version: 9, opset_import: ["": 20]>
by_hand (float[2] x) => (float[2] y) {
    high = Exp(x)
    total = ReduceSum(high)
    share = Div(high, total)
    y = Relu(share)
}
"""


def test_onnx():
    model = onnx.parser.parse_model(SOFTMAX)
    assert find_nan(nbviz.load(model)) is None
    assert find_nan(nbviz.trace(model, np.float32([1, 2]))) is None
    finding = find_nan(nbviz.trace(model, np.float32([1, 200])))
    assert (finding.op.type, finding.var.name, finding.inf_op.type) == ("Div", "share", "Exp")


def test_an_input_that_brings_inf_or_nan():
    model = onnx.parser.parse_model(SOFTMAX)
    finding = find_nan(nbviz.trace(model, np.float32([1, np.inf])))
    assert finding.message == "NaN began in Div. An inf in x led to it."
    finding = find_nan(nbviz.trace(model, np.float32([1, np.nan])))
    assert finding.message == "No op made the NaN: it is already in x, which Exp reads."


def test_paddle():
    class Layer(paddle.nn.Layer):
        def forward(self, x):
            return paddle.tanh(paddle.log(x - 2))

    assert nbviz.trace(Layer(), paddle.ones([2])).nan_origin().type == "log"
    assert nbviz.trace(Layer(), paddle.ones([2]) * 3).nan_origin() is None
    assert find_nan(nbviz.trace(Layer(), paddle.ones([2]) * np.nan)).phase == "input"
