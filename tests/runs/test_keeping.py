"""`program[scope]`, and which values can be read after a trace."""

import io

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import nbviz
from nbviz.runs import keeping
from nbviz.tensors.stats import parallel


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        cache = self.up(x)
        return self.down(cache.tanh()).add_(x), cache


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(3))

    def forward(self, x):
        caches = []
        for layer in self.layers:
            x, cache = layer(x)
            caches.append(cache)
        return x.relu_(), caches


X = torch.linspace(-2, 2, 8).view(2, 4)


def kept(program):
    values = [*program.feeds, *(var for op in program.ops for var in op.output_vars)]
    return [var for var in values if var.read]


def test_a_scope_has_what_its_module_takes_and_gives():
    net = Net()
    scope = nbviz.trace(net, X)["layers.1"]
    before = net.layers[0](X)[0]
    assert torch.equal(scope.inputs[0].read(), before) and len(scope.inputs) == 1
    for var, expected in zip(scope.outputs, net.layers[1](before), strict=True):
        assert torch.equal(var.read(), expected)
    assert [var.name for var in scope.parameters] == [
        f"layers.1.{name}" for name, _ in net.layers[1].named_parameters()
    ]


def test_a_module_that_is_called_twice_gives_its_first_result_first():
    shared = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
    program = nbviz.trace(nn.Sequential(shared, nn.ReLU(), shared), X)
    assert torch.equal(program["0"].output.read(), shared(X)) and len(program["0"].outputs) == 2


@pytest.mark.parametrize(
    ("name", "hint"), [("layer.1", "did you mean 'layers.1'"), ("up", "'layers.0.up'"), ("", "")]
)
def test_a_wrong_scope_suggests_the_near_ones(name, hint):
    program = nbviz.trace(Net(), X)
    name, hint = name or "zzz", hint or "it has 'layers'"
    assert name not in program and "layers" in program
    for call in (lambda: program[name], lambda: nbviz.trace(Net(), X, keep=name)):
        with pytest.raises(KeyError, match=hint):
            call()


@given(st.integers(0, 500))
def test_copies_stay_within_the_budget_and_outer_outputs_come_first(budget):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keeping, "BUDGET", budget)
        program = nbviz.trace(Net(), X)
    assert min(budget - 32, 13 * 32) < sum(var.nbytes for var in kept(program)) <= budget
    if any(op.type == "tanh" and op.output_vars[0].read for op in program.ops):
        assert all(program[f"layers.{at}"].output.read for at in range(3))
    for var in kept(program):
        assert var.read().max() == var.summary.max and var.read().min() == var.summary.min


@pytest.mark.parametrize("keep", ["layers.?", ["layers"]])
@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_is_asked_for_is_kept_past_the_budget(monkeypatch, keep, exported):
    monkeypatch.setattr(keeping, "BUDGET", 0)
    source = net = Net()
    if exported:
        torch.onnx.export(net, X, file := io.BytesIO(), dynamo=False)
        source = onnx.load_from_string(file.getvalue())
    program = nbviz.trace(source, X, keep=keep)
    assert set(kept(program)) == {var for at in range(3) for var in program["layers", at].outputs}
    expected = net.layers[0](X)[0].detach()
    np.testing.assert_allclose(program["layers.0"].output.read(), expected, atol=1e-6)


def test_a_weight_is_read_only_while_it_is_what_the_trace_saw():
    layer = nn.Linear(4, 4)
    weight = nbviz.trace(layer, X).var("weight")
    assert torch.equal(weight.read(), layer.weight)
    layer.weight.data[0, 0] += 1
    with pytest.raises(nbviz.NbvizError, match="weight has changed or gone since the trace"):
        weight.read()


def test_weights_that_are_read_side_by_side_have_the_same_summaries(monkeypatch):
    model = nn.Sequential(nn.Linear(4, 2**14), nn.Linear(2**14, 8))
    alone = nbviz.trace(model, X)
    monkeypatch.setattr(parallel, "FEWEST", 0)
    monkeypatch.setattr(parallel.os, "cpu_count", lambda: 2)
    together = nbviz.trace(model, X)
    for one, other in zip(alone.parameters, together.parameters, strict=True):
        assert (one.summary.mean, one.summary.argmax) == (other.summary.mean, other.summary.argmax)
        assert torch.equal(one.read(), other.read())
