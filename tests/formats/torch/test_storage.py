"""Quantised, sparse and nested tensors count as what they stand for, and weigh what they store."""

import pytest
import torch
from torch import nn
from torch.ao import quantization

import nbviz
from nbviz.analysis import op_cost

pytestmark = pytest.mark.filterwarnings("ignore")


def shapes(program):
    return {var.name: var.shape for var in program.parameters}


def flops(program):
    return sum(op_cost(op).flops for op in program.ops)


@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16])
@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.Linear(8, 16),
        lambda: nn.LSTM(8, 4, num_layers=2, bidirectional=True),
        lambda: nn.GRU(8, 4),
        lambda: nn.GRUCell(8, 4),
    ],
)
def test_a_quantised_layer_counts_as_its_float_layer(trace, layer, dtype):
    model, x = nn.Sequential(layer()), torch.randn(2, 8)
    quantised = quantization.quantize_dynamic(model, dtype=dtype)
    x = x[:, None] if isinstance(model[0], nn.RNNBase) else x
    plain, program = trace(model, x), trace(quantised, x)
    assert shapes(program) == shapes(plain) == shapes(nbviz.load(quantised))
    assert flops(program) == flops(plain)
    for var in program.parameters:
        assert var.summary.max == pytest.approx(plain.var(var.name).summary.max, abs=0.01)
        assert var.nbytes == var.size * (dtype.itemsize if "weight" in var.name else 4)


@pytest.mark.parametrize("script", [False, True])
def test_static_quantisation_adds_no_parameters(trace, script):
    layers = nn.Conv1d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8, 2)
    model = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub()).eval()
    x = torch.randn(1, 3, 4)
    observed = quantization.fuse_modules(model, [["1", "2"]])
    observed.qconfig = quantization.get_default_qconfig(torch.backends.quantized.engine)
    observed = quantization.prepare(observed)
    observed(x)
    quantised = quantization.convert(observed)
    program = trace(torch.jit.script(quantised) if script else quantised, x)
    assert shapes(program) == shapes(nbviz.load(model))
    (conv,) = (op for op in program.ops if op.type == "conv1d_relu")
    assert op_cost(conv) == (2 * 9 * 8, 8)


def test_an_embedding_of_four_bits(trace):
    model = nn.Sequential(nn.Embedding(10, 32))
    config = {nn.Embedding: quantization.float_qparams_weight_only_qconfig_4bit}
    (table,) = trace(quantization.quantize_dynamic(model, config), torch.arange(3)).parameters
    assert (table.shape, table.nbytes) == ((10, 32), 160 + 10 * 8)
    assert table.summary.max == pytest.approx(model[0].weight.max().item(), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("config", ["Int8WeightOnlyConfig", "Float8WeightOnlyConfig"])
def test_torchao(trace, config):
    ao = pytest.importorskip("torchao.quantization")
    model, x = nn.Sequential(nn.Linear(128, 16)), torch.randn(2, 128)
    largest = model[0].weight.max().item()
    ao.quantize_(model, getattr(ao, config)())
    program = trace(model, x)
    weight = program.var("0.weight")
    assert shapes(program) == {"0.weight": (16, 128), "0.bias": (16,)}
    assert "8" in weight.dtype and 2048 < weight.nbytes < 2048 + 16 * 16
    assert weight.summary.max == pytest.approx(largest, rel=0.05)
    assert program.fetches[0].summary.max == model(x).max().item()


@pytest.mark.parametrize(
    ("layout", "indices"),
    [(torch.sparse_coo, 200), (torch.sparse_csr, 201), (torch.sparse_csc, 201)],
)
def test_sparse(trace, layout, indices):
    matrix = torch.eye(100).to_sparse(layout=layout)
    program = trace(lambda a, x: a @ x, (matrix, torch.ones(100, 4)))
    assert (program.var("a").nbytes, flops(program)) == (400 + 8 * indices, 800)


def test_jagged_with_gradients(trace):
    x = torch.nested.nested_tensor([torch.ones(2, 8), torch.ones(5, 8)], layout=torch.jagged)
    program = trace(nn.Linear(8, 4), x, loss=lambda out: out.values().sum())
    assert program.fetches[0].shape == (2, None, 4)
    assert op_cost(program.ops[0]) == (2 * 7 * 8 * 4, 7 * 4 * 4)
    assert program.var("weight").grad_summary.max == 7


def test_the_fast_path_costs_what_its_sequences_cost_alone(trace):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1).eval()
    x, padding = torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[3], [5]])
    with torch.no_grad():
        programs = [trace(model, args) for args in ((x, None, padding), x[:1, :3], x[1:])]
    both, short, long = (next(op for op in p.ops if "encoder" in op.type) for p in programs)
    assert both.output_vars[0].shape == (2, None, 8)
    assert op_cost(both).flops == op_cost(short).flops + op_cost(long).flops
