import warnings

import numpy as np
import pytest

import nbviz


@pytest.fixture
def net(paddle):
    nn = paddle.nn

    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1D(4), nn.Dropout())
            self.blocks = nn.LayerList([nn.Linear(4, 4), nn.Linear(4, 4)])
            self.head = nn.Linear(4, 1)
            self.register_buffer("gain", paddle.full([1], 2.0))
            self.calls = []

        def forward(self, x, extras=None, *, power=1):
            self.calls.append(power)
            self.last = hidden = self.stem(x)
            for block in self.blocks:
                hidden = block(hidden)
            if hidden.abs().mean() > 0:  # noqa: SIM108  (Paddle converts only the statement)
                hidden = self.head(hidden)
            else:
                hidden = hidden[:, :1]
            shift = 0 if extras is None else extras["shift"]
            return {"out": hidden**power * self.gain + shift}

    paddle.seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield Net()


@pytest.fixture
def x(paddle):
    return paddle.arange(6, dtype="float32").reshape([2, 3])


def test_values_equal_a_plain_call_and_ops_are_grouped_by_sublayer(paddle, net, x):
    net.eval()
    kwargs = {"extras": {"shift": paddle.ones([1])}, "power": 2}
    program = nbviz.trace(net, x, kwargs, values="full")
    program.validate()
    np.testing.assert_allclose(program.fetches[0].read(), net(x, **kwargs)["out"].numpy(), 1e-5)
    assert [var.name for var in program.feeds] == ["x", 'extras["shift"]']
    assert program.fetches == [program.var('out["out"]')]
    matmuls = [op for op in program.ops if op.type in ("matmul", "linear_v2")]
    assert [op.scope for op in matmuls] == [
        ("stem", "stem.0"),
        ("blocks.0",),
        ("blocks.1",),
        ("head",),
    ]
    assert program.scope_types["stem", "stem.1"] == "BatchNorm1D"
    assert {var.name for var in program.parameters} == {p.name for p in net.parameters()}
    assert program.var(net.gain.name).role == "buffer"
    assert program.var(net.head.weight.name).summary.max == net.head.weight.max().item()


def test_tracing_in_train_mode_changes_nothing(paddle, net, x):
    def state():
        layers = net.sublayers(include_self=True)
        return (
            {name: value.numpy().tolist() for name, value in net.state_dict().items()},
            [(sorted(vars(each)), each.training, len(each._forward_pre_hooks)) for each in layers],
            list(net.calls),
            paddle.in_dynamic_mode(),
            paddle.is_grad_enabled(),
            paddle.get_flags(["FLAGS_enable_pir_api", "FLAGS_enable_pir_in_executor"]),
        )

    paddle.seed(1)
    expected = paddle.rand([3]).tolist()
    paddle.seed(1)
    with paddle.no_grad():
        before = state()
        first, second = nbviz.trace(net, x), nbviz.trace(net, x)
        assert state() == before
    assert paddle.rand([3]).tolist() == expected
    assert first.to_string(True) == second.to_string(True)
    net(x)["out"].sum().backward()
    assert net.head.weight.grad is not None


@pytest.mark.parametrize("full_graph", [True, False])
def test_a_static_function_loads_with_its_last_inputs(paddle, x, full_graph):
    @paddle.jit.to_static(full_graph=full_graph, backend=None)
    def squash(x):
        return paddle.tanh(x)

    with pytest.raises(nbviz.NbvizError, match="pass example inputs"):
        nbviz.load(squash)
    squash(x)
    program = nbviz.load(squash)
    assert [op.type for op in program.ops] == ["data", "tanh"]
    assert program.fetches[0].shape == (2, 3)
    assert nbviz.trace(squash, x).fetches[0].summary.max == pytest.approx(np.tanh(5))


def test_a_static_layer_loads_with_its_input_spec(paddle, x):
    layer = paddle.nn.Sequential(paddle.nn.Linear(3, 2), paddle.nn.ReLU())
    spec = [paddle.static.InputSpec([None, 3], "float32", "features")]
    paddle.jit.to_static(layer, spec, full_graph=True, backend=None)
    expected = layer(x).numpy()
    program = nbviz.load(layer)
    assert [(var.name, var.shape) for var in program.feeds] == [("features", (None, 3))]
    assert program.ops[-1].scope == ("1",)
    np.testing.assert_array_equal(program.var(layer[0].weight.name).read(), layer[0].weight.numpy())
    np.testing.assert_allclose(nbviz.trace(program, x, values="full").fetches[0].read(), expected)
    np.testing.assert_array_equal(layer(x).numpy(), expected)


def test_a_layer_from_jit_load_runs_in_every_mode(paddle, static, x, tmp_path):
    layer = paddle.nn.Sequential(paddle.nn.Linear(3, 2), paddle.nn.BatchNorm1D(2))
    layer.eval()
    expected = pytest.approx(layer(x).max().item(), rel=1e-5)
    paddle.jit.save(layer, str(tmp_path / "m"), [paddle.static.InputSpec([None, 3])])
    for source in (layer, tmp_path / "m", paddle.jit.load(str(tmp_path / "m"))):
        assert nbviz.trace(source, x).fetches[0].summary.max == expected
    for legacy in (False, True):
        with static(legacy):
            assert nbviz.trace(layer, x).fetches[0].summary.max == expected


def test_a_layer_that_cannot_convert_says_so(paddle, x):
    with pytest.raises(nbviz.NbvizError, match="Paddle cannot convert Linear"):
        nbviz.trace(paddle.nn.Linear(5, 2), x)
    assert paddle.in_dynamic_mode()


@pytest.mark.parametrize("full_graph", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda nn: nn.Linear(2, 2),
        lambda nn: nn.LayerNorm(2),
        lambda nn: nn.TransformerEncoderLayer(2, 1, 4, dropout=0),
    ],
    ids=["Linear", "LayerNorm", "TransformerEncoderLayer"],
)
def test_paddles_own_layers_load_after_to_static(paddle, x, make, full_graph):
    layer, x = make(paddle.nn), x.reshape([1, 3, 2])
    expected = layer(x).numpy()
    spec = [paddle.static.InputSpec([None, 3, 2])]
    static = paddle.jit.to_static(layer, spec, full_graph=full_graph, backend=None).forward
    assert nbviz.load(layer).fetches[0].shape == (None, 3, 2)
    for source in (layer, static, paddle.nn.Sequential(layer)):
        traced = nbviz.trace(source, x, values="full")
        np.testing.assert_allclose(traced.fetches[0].read(), expected, atol=1e-5)
    assert layer.forward is static


def test_a_static_layer_within_one_of_paddles_own_is_converted(paddle, x):
    class Gate(paddle.nn.Layer):
        @paddle.jit.to_static(full_graph=True, backend=None)
        def forward(self, x):
            if x.sum() > 0:
                return -x
            return x

    encoder = paddle.nn.TransformerEncoderLayer(3, 1, 4)
    encoder.norm2 = Gate()
    for source, scope in ((encoder, ("norm2",)), (encoder.norm2, ())):
        program = nbviz.trace(source, x.unsqueeze(0))
        assert [op.scope for op in program.ops if op.type == "if"] == [scope]
    assert "forward" not in vars(encoder.norm2)
