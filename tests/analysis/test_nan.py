"""The NaN origin, in every framework. The tracers' own tests have more."""

import numpy as np
import onnx.parser
import pytest
import torch

import nbviz
from nbviz.analysis import find_nan
from nbviz.analysis.nan import discarded_nan_note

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


def test_paddle(paddle):
    class Layer(paddle.nn.Layer):
        def forward(self, x):
            return paddle.tanh(paddle.log(x - 2))

    assert nbviz.trace(Layer(), paddle.ones([2])).nan_origin().type == "log"
    assert nbviz.trace(Layer(), paddle.ones([2]) * 3).nan_origin() is None
    assert find_nan(nbviz.trace(Layer(), paddle.ones([2]) * np.nan)).phase == "input"


@pytest.fixture(params=["torch", "jax.numpy", "paddle"])
def find(request):
    """The finding for a function of a framework's namespace and of [-1, 0, 2]."""
    space = pytest.importorskip(request.param)

    def run(function, **options):
        x = np.float32([-1, 0, 2])
        if request.param != "paddle":
            return find_nan(nbviz.trace(lambda x: function(space, x), space.asarray(x), **options))
        if options:
            pytest.skip("Paddle's traces have no gradients")

        class Layer(space.nn.Layer):
            def forward(self, x):
                return call(x)

        @space.jit.not_to_static
        def call(x):
            return function(space, x)

        return find_nan(nbviz.trace(Layer(), x))

    return run


def over_zero(x):
    return (x * 0) / x


DISCARDING = {
    "a choice": lambda f, x: over_zero(f.where(x > 0, f.log(x), x * 0)),
    "a slice": lambda f, x: over_zero(f.log(x)[2:] * 0),
    "a choice of two with NaN": lambda f, x: f.where(x > 0, f.log(x), over_zero(x * 0)),
    "the other side": lambda f, x: f.where(x <= 0, over_zero(x * 0), f.log(x)) + f.log(x)[2:],
    "after a sum of the two": lambda f, x: f.where(x >= 0, f.sqrt(x) + over_zero(x), x),
}


@pytest.mark.parametrize("name", DISCARDING)
def test_the_origin_is_the_nan_that_reaches_the_output(find, name):
    finding = find(DISCARDING[name])
    assert finding.op.type.startswith("div") and "also" not in finding.message


def test_a_second_origin_that_may_reach_the_output_is_named(find):
    finding = find(lambda f, x: f.sqrt(x) + over_zero(x))
    assert finding.op.type == "sqrt" and "NaN also began in div" in finding.message


def test_a_nan_that_decides_an_index_is_found(find):
    assert find(lambda f, x: f.argmax(f.sqrt(x))).op.type == "sqrt"


def test_a_discarded_nan_is_only_a_note():
    program = nbviz.trace(lambda x: torch.where(x > 0, x.log(), 0), torch.tensor([-1.0, 1]))
    assert find_nan(program) is None
    assert discarded_nan_note(program).startswith("log (test_nan.py:")
    assert discarded_nan_note(nbviz.trace(torch.log, torch.ones(1))) is None


def test_a_nan_that_only_a_gradient_gets(find):
    finding = find(lambda f, x: f.where(x >= 0, f.sqrt(x + 0.5) * x, x).sum(), backward=True)
    assert (finding.op.type, finding.phase) == ("sqrt", "forward")
    assert "No output holds it" in finding.message


def test_a_nan_gradient_that_is_discarded_is_no_origin(find):
    def harmless(f, x):
        return (f.sqrt(f.where(x > 0, x, 0.0)) * 0).sum()

    assert find(harmless, backward=True) is None
    finding = find(lambda f, x: f.sqrt(x * x).sum() + harmless(f, x), backward=True)
    assert (finding.op.type, finding.phase) == ("mul", "backward")


def test_a_nan_in_an_input_that_is_masked_out_is_no_finding():
    x = torch.tensor([torch.nan, 1])
    assert find_nan(nbviz.trace(lambda x: x.nan_to_num(), x)) is None
    assert nbviz.trace(lambda x: (-x.nan_to_num()).log(), x).nan_origin().type == "log"
