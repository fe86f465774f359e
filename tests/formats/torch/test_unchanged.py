"""Tracing changes nothing that belongs to the user."""

import contextlib
import copy
import random

import numpy as np
import pytest
import torch
import torch.utils.checkpoint
from torch import nn

import nbviz
from nbviz.formats.trace_error import TraceError


class Stateful(nn.Module):
    def __init__(self, error):
        super().__init__()
        self.error = error
        self.embedding = nn.Embedding(5, 4, max_norm=0.1)
        self.norm = nn.BatchNorm1d(4)
        self.instance = nn.InstanceNorm1d(3, track_running_stats=True)
        self.frozen = nn.BatchNorm1d(4).eval()
        self.spectral = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4))
        self.dropout = nn.Dropout(0.5)
        self.register_buffer("cache", torch.zeros(3, 4))
        self.register_buffer("average", torch.zeros(4))
        self.generator = torch.Generator()
        self.calls, self.history = 0, []

    def forward(self, ids):
        self.calls += 1
        x = self.spectral(self.frozen(self.norm(self.embedding(ids))))
        x = self.dropout(self.instance(x[None])[0]) + torch.rand(4, generator=self.generator)
        self.history.append(random.random() + np.random.rand())
        self.cache[1:] = x[1:]
        self.average = self.average + 1
        self.norm.weight.data.mul_(2)
        self.norm.bias.data = torch.ones(4)
        self.frozen.weight.requires_grad_(False)
        self.dropout.eval()
        self.norm.register_forward_hook(print)
        if self.error:
            raise self.error
        return x.sum()


def state_of(model):
    return {
        "weights": {name: value.tolist() for name, value in model.state_dict().items()},
        "flags": [(p.requires_grad, p.grad_fn) for p in (*model.parameters(), *model.buffers())],
        "training": [module.training for module in model.modules()],
        "hooks": [(len(m._forward_hooks), len(m._forward_pre_hooks)) for m in model.modules()],
        "tensor hooks": [len(p._backward_hooks or ()) for p in model.parameters()],
        "grads": [p.grad is None or p.grad.tolist() for p in model.parameters()],
        "attributes": (model.calls, list(model.history)),
        "random": (torch.get_rng_state().tolist(), model.generator.get_state().tolist()),
        "other random": (random.getstate(), np.random.get_state()[1:3][1]),
    }


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    ("error", "raised"),
    [(None, None), (ValueError, TraceError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_the_model_is_as_before(error, raised, backward):
    model = Stateful(error)
    model.norm.weight.grad = torch.full((4,), 7.0)
    before = state_of(model)
    with pytest.raises(raised) if raised else contextlib.nullcontext():
        nbviz.trace(model, torch.tensor([0, 1, 2]), backward=backward)
    assert state_of(model) == before


def test_the_trace_has_the_values_of_the_next_plain_call(trace):
    model, ids = Stateful(None), torch.tensor([0, 1, 2])
    assert trace(model, ids).fetches[0].summary.max == model(ids).item()


@pytest.mark.parametrize("backward", [False, True])
def test_inputs_are_as_before(trace, backward):
    class Cache:
        def __init__(self):
            self.keys, self.total = [], torch.zeros(2)

    weight = nn.Parameter(torch.ones(2))

    def function(x, cache):
        cache.keys.append(x.add_(weight).unsqueeze_(0))
        cache.total += x[0]
        return cache.total.sum()

    x, cache = torch.tensor([-1.0, 1.0]), Cache()
    assert trace(function, (x, cache), backward=backward).fetches[0].summary.max == 2
    assert (x.tolist(), x.requires_grad) == ([-1, 1], False)
    assert (cache.keys, cache.total.tolist(), cache.total.grad_fn) == ([], [0, 0], None)


def test_a_pending_backward_pass_still_works(trace):
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), torch.randn(3, 4)
    twin = copy.deepcopy(model)
    hidden = model(x)
    trace(model, hidden, loss=torch.sum)
    hidden.square().sum().backward()
    twin(x).square().sum().backward()
    assert torch.equal(model[0].weight.grad, twin[0].weight.grad)


def test_a_whole_training_step_is_undone(trace):
    model = nn.Linear(4, 1)
    model.bias.grad = torch.ones(1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1, foreach=True)
    weight = model.weight.tolist()

    def step(x):
        model(x).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    trace(step, torch.ones(4))
    assert (model.weight.tolist(), model.weight.grad) == (weight, None)
    assert (model.bias.grad.tolist(), dict(optimizer.state)) == ([1], {})


def test_summaries_are_of_the_weights_at_the_time_of_the_call(trace):
    model = nn.Linear(2, 2)
    nn.init.ones_(model.weight)
    program = trace(model, torch.ones(2))
    nn.init.zeros_(model.weight)
    assert program.var("weight").summary.max == 1


def test_writes_through_numpy_and_into_expanded_inputs_are_undone(trace):
    def function(x, wide):
        x.numpy()[0] = 5
        return x + wide.fill_(2)

    x, wide = torch.zeros(2), torch.zeros(1).expand(2)
    assert trace(function, (x, wide)).fetches[0].summary.max == 7
    assert x.tolist() == wide.tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore")
def test_quantization_observers_are_as_before(trace):
    from torch.ao import quantization

    model = nn.Sequential(quantization.FakeQuantize(), quantization.FusedMovingAvgObsFakeQuantize())
    before = {name: value.tolist() for name, value in model.state_dict().items()}
    trace(model, torch.randn(8))
    assert {name: value.tolist() for name, value in model.state_dict().items()} == before


def test_a_buffer_that_the_call_resizes_is_as_before(trace):
    model = nn.Module()
    model.register_buffer("table", torch.ones(2))
    model.forward = lambda x: model.table.resize_(2, 3).copy_(x)
    trace(model, torch.zeros(3))
    assert model.table.tolist() == [1, 1]


def test_loading_an_autograd_graph_does_not_rerun_a_checkpoint():
    norm, x = nn.BatchNorm1d(2), torch.randn(3, 2, requires_grad=True)
    y = torch.utils.checkpoint.checkpoint(norm, x, use_reentrant=False)
    assert "checkpoint" in nbviz.load(y).ops[0].attrs["saved_input"]
    assert norm.num_batches_tracked == 1
