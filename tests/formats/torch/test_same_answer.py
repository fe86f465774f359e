"""A trace gives what a plain call gives, and shows nothing that the call did not compute."""

from collections import UserDict

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import nbviz
from nbviz.analysis import find_nan, op_cost
from nbviz.formats.live.tracing import BLANK


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize("kind", ["attention", "layer", "encoder"])
def test_fast_paths_are_taken_as_in_a_plain_call(trace, kind):
    layer, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), torch.randn(2, 5, 8)
    padding = torch.tensor([[True] * 5, [False] * 5])
    function = {
        "attention": lambda x: layer.self_attn(x, x, x, padding)[0],
        "layer": lambda x: layer(x, src_key_padding_mask=padding),
        "encoder": lambda x: encoder(x, src_key_padding_mask=padding.flip(0)),
    }[kind]
    encoder = nn.TransformerEncoder(layer, 2).eval()
    with torch.no_grad():
        program, plain = trace(function, x, values="full"), function(x)
    torch.testing.assert_close(program.fetches[0].read(), plain, rtol=0, atol=0, equal_nan=True)
    assert (program.nan_origin() is not None) == plain.isnan().any()


def test_a_fused_layer_costs_what_its_products_cost(trace):
    layer, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), torch.randn(2, 5, 8)
    apart = [op for op in trace(layer, x).ops if op.type.startswith(("linear", "multi_head"))]
    with torch.no_grad():
        (fused,), (attention,) = trace(layer, x).ops, trace(layer.self_attn, (x, x, x)).ops
    assert op_cost(fused).flops == sum(op_cost(op).flops for op in apart)
    assert op_cost(attention).flops == op_cost(apart[0]).flops


ROWS = torch.tensor([0, 2])
WRITES = {
    "slice": lambda y, x: y.__setitem__(slice(1, 3), x[1:3]),
    "element": lambda y, x: y.__setitem__(3, 5.0),
    "view": lambda y, x: y[:2].copy_(x[:2]),
    "index_copy": lambda y, x: y.index_copy_(0, ROWS, x[:2]),
    "scatter": lambda y, x: y.scatter_(0, ROWS + 1, 2.0),
    "mask": lambda y, x: y.masked_fill_(x > 3, 1),
    "out": lambda y, x: torch.add(x[2:], 1, out=y[2:]),
    "update": lambda y, x: y.add_(x),
    "from itself": lambda y, x: y.__setitem__(0, y[3].clone()),
}
READS = {
    "whole": lambda y: y,
    "part": lambda y: y[1:3],
    "gathered": lambda y: y[ROWS],
    "computed": lambda y: (y * 2)[:2],
    "chosen": lambda y: torch.where(torch.arange(4) < 3, y, 0),
    "ignored": lambda y: torch.addmv(y, torch.eye(4), torch.ones(4), beta=0),
    "shape": lambda y: torch.ones_like(y),
}


@given(st.lists(st.sampled_from(sorted(WRITES)), max_size=4), st.sampled_from(sorted(READS)))
def test_a_value_is_shown_unless_uninitialised_memory_is_in_it(writes, read):
    def function(x, allocate):
        y = allocate(4)
        for name in writes:
            WRITES[name](y, x)
        return READS[read](y)

    x = torch.arange(1.0, 5)
    program = nbviz.trace(function, (x, torch.empty), values="full")
    expected = function(x, lambda size: torch.full((size,), torch.nan))
    (out,) = program.fetches
    if expected.isnan().any():
        assert (out.summary, out.read, out.absent) == (None, None, BLANK)
        assert "uninitialised" in program.notes[0]
    else:
        assert torch.equal(out.read(), expected) and program.notes == []


def test_memory_that_numpy_fills_is_initialised(trace):
    def function(x):
        y = torch.empty(2)
        y.numpy()[:] = 3, 0
        return x + y

    assert trace(function, torch.ones(2)).fetches[0].summary.max == 4


@pytest.mark.parametrize("through_a_view", [False, True])
def test_a_loop_of_writes_is_read_a_few_times_and_not_at_every_step(trace, through_a_view):
    def function(x):
        out = torch.zeros(100, 64)
        for t in range(100):
            h = out[t - 1] + x[t].sqrt()
            out[t].copy_(h) if through_a_view else out.__setitem__(t, h)
        return out * 1

    x = torch.ones(100, 64)
    program = trace(function, x, values="full")
    whole = [v for op in program.ops for v in op.output_vars if v.size == x.numel() and v.read]
    assert len(whole) < 12 and torch.equal(program.ops[-1].input_vars[0].read(), function(x))
    x[50, 0] = -1
    assert find_nan(trace(function, x)).op.type == "sqrt"


def test_the_backward_pass_of_a_training_step_is_one_op(trace):
    model = nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step(x):
        loss = (model(x) * 0).sqrt().sum()
        loss.backward()
        optimizer.step()
        return loss

    program = trace(step, torch.ones(2))
    assert (program.nan_origin().type, program.notes) == ("backward", [])
    assert {var.shape for var in program.nan_origin().output_vars} == {(1, 2), (1,)}


@pytest.mark.parametrize("mapping", [dict, UserDict])
def test_a_lone_mapping_holds_the_arguments_if_it_has_their_names(trace, mapping):
    given = mapping(ids=torch.ones(2), mask=torch.ones(2))
    by_name = trace(lambda ids=None, mask=None, **rest: ids * mask, given)
    whole = trace(lambda batch, mask=None, **rest: batch["ids"] * batch["mask"], given)
    assert [var.name for var in by_name.feeds] == ["ids", "mask"]
    assert [var.name for var in whole.feeds] == ['batch["ids"]', 'batch["mask"]']


def test_inputs_that_cannot_work_get_the_call_that_would():
    model = nn.Module()
    model.forward = lambda ids=None, mask=None: ids.sum()

    with pytest.raises(nbviz.TraceError, match='return_tensors="pt"'):
        nbviz.trace(model, UserDict(ids=[1], mask=[1]))
    with pytest.raises(nbviz.TraceError, match="kwargs=inputs"):
        nbviz.trace(model, UserDict(ids=torch.ones(1), offsets=torch.ones(1)))


def test_on_meta_a_model_can_branch_on_its_inputs_but_not_on_its_weights(trace):
    class Net(nn.Linear):
        def forward(self, x, mask, peeks=False):
            kept = mask * (torch.arange(3, device=x.device) > 0)
            kept += 1
            y = super().forward(x[kept > 1])
            return y.sin() if (y if peeks else kept).max() > 1 else y.cos()

    model, x = Net(2, 2, device="meta"), torch.ones(3, 2)
    for mask, last, rows in ([1, 1, 0], "sin", 1), ([1, 0, 0], "cos", 0):
        program = trace(model, (x, torch.tensor(mask)))
        assert (program.ops[-1].type, program.fetches[0].shape) == (last, (rows, 2))
    with pytest.raises(nbviz.TraceError, match="depends on its weights"):
        nbviz.trace(model, (x, torch.ones(3), True))


def test_a_function_may_use_a_model_on_meta_with_real_weights_or_without(trace):
    models = [nn.Linear(4, 4) for _ in range(2)]
    weights, _ = torch.func.stack_module_state(models)
    frame, x = nn.Linear(4, 4, device="meta"), torch.ones(4)

    def ensemble(x):
        return torch.vmap(lambda own: torch.func.functional_call(frame, own, x))(weights)

    assert trace(ensemble, x).fetches[0].summary.max == ensemble(x).max()
    program = trace(lambda x: frame(x * 2), x, loss=torch.sum)
    assert [op.type for op in program.ops] == ["mul", "linear", "sum"]
