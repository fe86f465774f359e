import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import nbviz
from nbviz.analysis import find_nan
from nbviz.formats.trace_error import TraceError


def assert_summarises(summary, tensor):
    assert (summary.min, summary.max) == (tensor.min().item(), tensor.max().item())


@pytest.mark.parametrize("checkpointed", [False, True])
def test_gradients_equal_autograds(trace, checkpointed):
    model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(inplace=True), nn.Linear(5, 2))
    x = torch.randn(3, 4)

    def function(x):
        return checkpoint(model, x, use_reentrant=False) if checkpointed else model(x)

    with torch.no_grad():
        program = trace(function, x, backward=True, loss=lambda out: out.square().mean())
    assert model[0].weight.grad is None
    hidden = model[0](x.requires_grad_())
    hidden.retain_grad()
    model[2](hidden.relu()).square().mean().backward()
    assert_summarises(program.feeds[0].grad_summary, x.grad)
    first = next(op for op in program.ops if op.type == "linear")
    assert_summarises(first.output_vars[0].grad_summary, hidden.grad)
    for name, parameter in model.named_parameters():
        assert_summarises(program.var(f"model.{name}").grad_summary, parameter.grad)
    assert [var.name for var in program.fetches] == ["out", "loss"]
    assert program.ops[-1].scope == ("loss",)


def test_the_loss_may_be_a_member_of_the_output(trace):
    program = trace(lambda x: {"loss": (3 * x).sum(), "x": x}, torch.ones(2), backward=True)
    assert program.feeds[0].grad_summary.max == 3


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda x: x * 2, {}, "loss=lambda"),
        (lambda x: x.detach().sum(), {}, "no gradient"),
        (torch.sum, {"values": False}, "values=False"),
    ],
)
def test_a_backward_pass_that_cannot_run_says_why(function, options, message):
    with pytest.raises(nbviz.NbvizError, match=message):
        nbviz.trace(function, torch.ones(2), backward=True, **options)


def test_a_failing_backward_pass_marks_its_op():
    with pytest.raises(TraceError, match="backward pass of sigmoid") as caught:
        nbviz.trace(lambda x: x.sigmoid().mul_(2).sum(), torch.ones(2), backward=True)
    assert [op.type for op in caught.value.program.ops if op.problem] == ["sigmoid"]


def test_a_mask_is_no_origin_but_a_later_log_is(trace):
    def function(x):
        mask = torch.full((3, 3), -torch.inf).triu(1)
        return ((x + mask).softmax(-1) - 0.4).log().sum()

    program = trace(function, torch.ones(3, 3), backward=True)
    finding = find_nan(program)
    assert program.nan_origin() is finding.op
    assert (finding.op.type, finding.phase, finding.inf_op) == ("log", "forward", None)


def test_the_inf_that_led_to_the_nan(trace):
    def function(x):
        mask = torch.zeros(2).masked_fill(torch.tensor([True, False]), -torch.inf)
        weights = (mask + x * 100).exp().view(2)
        return weights / weights.sum()

    finding = find_nan(trace(function, torch.ones(2)))
    assert (finding.op.type, finding.inf_op.type) == ("div", "exp")
    assert finding.message.startswith("NaN began in div (test_gradients.py:")
    assert "An inf from exp" in finding.message


def test_uninitialised_memory_is_no_origin(trace):
    def function(x):
        y = torch.empty(4)
        y[:2] = x
        y[2:] = x
        return y.log()

    # In deterministic mode, torch fills fresh memory with NaN.
    torch.use_deterministic_algorithms(True)
    try:
        assert find_nan(trace(function, torch.ones(2))) is None
        assert trace(function, -torch.ones(2)).nan_origin().type == "log"
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_nan_in_a_weight_is_made_by_no_op(trace):
    model = nn.Sequential(nn.ReLU(), nn.Linear(2, 2), nn.Tanh())
    model[1].bias.data[0] = torch.nan
    program = trace(model, torch.ones(2))
    finding = find_nan(program)
    assert program.nan_origin() is None
    assert (finding.phase, finding.op.type, finding.var.name) == ("input", "linear", "1.bias")


@pytest.mark.parametrize("innocent_first", [False, True])
def test_a_backward_origin_is_told_from_other_readers_of_its_operand(trace, innocent_first):
    def function(x):
        if innocent_first:
            return (x.sin() + x.sqrt() * 0).sum()
        return (x.sqrt() * 0 + x.sin()).sum()

    assert trace(function, torch.zeros(2)).nan_origin() is None
    finding = find_nan(trace(function, torch.zeros(2), backward=True))
    assert (finding.op.type, finding.phase, finding.var.name) == ("sqrt", "backward", "x")


def test_an_infinite_gradient_that_led_to_the_nan(trace):
    program = trace(lambda x: x.square().sum().sqrt(), torch.zeros(2), backward=True)
    finding = find_nan(program)
    assert (finding.op.type, finding.inf_op.type) == ("square", "sqrt")
    assert "An inf from the backward pass of sqrt" in finding.message


def test_a_custom_backward_can_be_the_origin(trace):
    class Broken(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.round()

        @staticmethod
        def backward(ctx, gradient):
            return gradient * torch.nan

    program = trace(lambda x: Broken.apply(x * 2).sum(), torch.ones(2), backward=True)
    assert program.nan_origin().type == "round"
