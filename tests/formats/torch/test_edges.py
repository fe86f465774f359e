"""Operands and results that a plain reading of the calls would miss."""

import pytest
import torch
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import nbviz
from nbviz.analysis import op_cost


@pytest.mark.parametrize(
    ("function", "shapes", "flops"),
    [
        (torch.vmap(torch.matmul, (2, 0)), [(2, 3, 7), (7, 3, 4)], 7 * 48),
        (
            torch.vmap(torch.vmap(torch.matmul, (1, None)), (3, 1)),
            [(2, 5, 3, 7), (3, 7, 4)],
            35 * 48,
        ),
        (torch.vmap(nn.functional.conv1d, (None, 3)), [(1, 2, 6), (4, 2, 3, 7)], 7 * 2 * 16 * 6),
    ],
)
def test_vmap_over_any_axis(trace, function, shapes, flops):
    program = trace(lambda a, b: function(a, b), tuple(map(torch.ones, shapes)))
    assert sum(op_cost(op).flops for op in program.ops) == flops


def test_a_packed_sequence_is_one_input(trace):
    packed = nn.utils.rnn.pack_sequence([torch.ones(3, 4), torch.ones(2, 4)])
    assert trace(nn.GRU(4, 5), packed).fetches[0].shape == (5, 5)


def test_the_autograd_graph_of_several_outputs():
    hidden = torch.ones(4, requires_grad=True).exp()
    outputs = {"loss": hidden.sum(), "hidden": hidden, "ids": torch.ones(1), "two": hidden.chunk(2)}
    program = nbviz.load(outputs)
    names = ['out["loss"]', 'out["hidden"]', 'out["two"][0]', 'out["two"][1]']
    assert [var.name for var in program.fetches] == names
    assert len(program.ops) == 3 and program.fetches[0].producer.inputs["input"] == [
        program.fetches[1]
    ]
    with pytest.raises(nbviz.NbvizError, match="none of these tensors has a grad_fn"):
        nbviz.load([torch.ones(1), torch.ones(2)])


def test_what_autograd_saved_comes_from_the_op_that_saved_it(trace, sources_of):
    class Slope(nn.Sequential):
        def forward(self, x):
            energy = super().forward(x.requires_grad_()).square().sum()
            return torch.autograd.grad(energy, x, create_graph=True)[0]

    model = Slope(nn.Linear(3, 4), nn.LayerNorm(4), nn.Dropout(), nn.MaxPool1d(2))
    program = trace(model, torch.randn(2, 5, 3), loss=torch.sum)
    assert sources_of(program.fetches[0]) == {"x", "0.weight", "0.bias", "1.weight", "1.bias"}
    assert not program.notes


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_flex_attention_reads_what_its_functions_capture(trace, sources_of):
    def attend(q, bias, documents):
        def biased(score, b, h, i, j):
            return score + bias[i, j]

        def same_document(b, h, i, j):
            return documents[i] == documents[j]

        mask = create_block_mask(same_document, None, None, 128, 128, "cpu")
        return flex_attention(q, q, q, score_mod=biased, block_mask=mask)

    args = torch.randn(1, 2, 128, 16), torch.randn(128, 128), torch.arange(128) // 64
    program = trace(attend, args)
    op = program.fetches[0].producer
    assert {var.name for var in op.inputs["captured"]} == {"bias", "documents"}
    assert op_cost(op).flops == 4 * 2 * 128 * 128 * 16
    assert program.fetches[0].summary.max == pytest.approx(attend(*args).max().item())


def test_one_tensor_as_several_inputs(trace):
    x = torch.ones(2)
    program = trace(lambda a, b: (b.sin(), b - a, a * a) if a is b else None, (x, x))
    assert [var.name for var in program.feeds] == ["a", "b"]
    assert [[var.name for var in op.input_vars] for op in program.ops] == [
        ["b"],
        ["b", "a"],
        ["a", "a"],
    ]


def test_an_input_that_the_function_also_closes_over(trace):
    x = torch.ones(2)
    assert [var.name for var in trace(lambda a: a + x, x).feeds] == ["a"]
