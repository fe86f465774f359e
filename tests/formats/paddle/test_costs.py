"""The parameters and costs of recurrent layers, products of lists, and quantisers."""

import numpy as np
import paddle
import pytest

import nbviz
from nbviz.analysis import op_cost, op_kind
from nbviz.formats.paddle.desc import TYPES, ProgramDesc


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm = paddle.nn.LSTM(3, 5, num_layers=2, direction="bidirect")

    def forward(self, x):
        y = self.lstm(x)[0]
        return paddle.einsum("bij,bik->bjk", y, x), paddle.fft.fft(x, axis=0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    prefix, net = tmp_path_factory.mktemp("lstm") / "net", Net()
    paddle.jit.save(net, str(prefix), [paddle.static.InputSpec([2, 7, 3])])
    return net, prefix.with_suffix(".json")


def test_a_saved_lstm_has_its_weights(saved):
    net, path = saved
    stored = {var.name: var.read() for var in nbviz.load(path).parameters}
    assert stored.keys() == {weight.name for weight in net.parameters()}
    assert all(np.array_equal(stored[weight.name], weight.numpy()) for weight in net.parameters())


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_run_has_the_layers_results_and_its_costs(saved, is_saved):
    net, path = saved
    x = paddle.ones([2, 7, 3])
    program = nbviz.trace(path if is_saved else net, x, values="full")
    np.testing.assert_allclose(program.fetches[0].read(), net(x)[0].numpy(), atol=1e-5)
    flops = {op_kind(op): op_cost(op).flops for op in program.ops}
    matrices = sum(weight.size for weight in net.parameters() if weight.ndim == 2)
    assert flops["recurrent"] == 2 * 14 * matrices
    assert (flops["linear"], flops["fft"]) == (2 * 14 * 10 * 3, 8 * 42)
    assert sum(var.size for var in program.parameters) == sum(w.size for w in net.parameters())


def test_a_buffer_that_is_not_persistable_does_not_hide_the_weights(tmp_path):
    class Shifted(paddle.nn.Linear):
        def forward(self, x):
            return super().forward(x) + self.shift

    net = Shifted(3, 2)
    net.register_buffer("shift", paddle.ones([2]), persistable=False)
    paddle.jit.save(net, str(tmp_path / "net"), [paddle.static.InputSpec([1, 3])])
    assert nbviz.load(tmp_path / "net.json").var(net.weight.name).summary
    program = nbviz.trace(net, paddle.ones([1, 3]))
    assert sorted(var.size for var in program.parameters if var.summary) == [2, 6]


def test_a_quantisers_scales_are_not_parameters(tmp_path):
    desc = ProgramDesc()
    block = desc.blocks.add(idx=0, parent_idx=-1)
    for name, dims in {"w": [4, 3], "scale": [3], "zero": [3], "y": [4, 3]}.items():
        var = block.vars.add(name=name, persistable=name != "y")
        var.type.type = TYPES["DENSE_TENSOR"]
        var.type.dense_tensor.tensor.data_type = TYPES["FP32"]
        var.type.dense_tensor.tensor.dims[:] = dims
    op = block.ops.add(type="dequantize_linear")
    for slot, name in {"Scale": "scale", "X": "w", "ZeroPoint": "zero"}.items():
        op.inputs.add(parameter=slot, arguments=[name])
    op.outputs.add(parameter="Y", arguments=["y"])
    (tmp_path / "m.pdmodel").write_bytes(desc.SerializeToString())
    assert [var.name for var in nbviz.load(tmp_path / "m.pdmodel").parameters] == ["w"]
