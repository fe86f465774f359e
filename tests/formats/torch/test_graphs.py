"""Graphs that exist already: module trees, fx, export and autograd."""

import pytest
import torch
from torch import nn
from torch.fx.passes.shape_prop import ShapeProp

import nbviz
from nbviz.analysis import op_cost, op_kind
from nbviz.formats.torch.reader import is_program


def load(source):
    program = nbviz.load(source)
    program.validate()
    return program


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.scale = nn.Parameter(torch.full((1,), 2.0))

    def forward(self, x):
        return self.body(x).chunk(2, 1)[1] * self.scale


def test_a_module_without_inputs_is_its_tree():
    program = load(Net())
    assert [(op.type, op.scope) for op in program.ops] == [
        ("Net", ()),
        ("Conv2d", ("body", "0")),
        ("BatchNorm2d", ("body", "1")),
        ("ReLU", ("body", "2")),
    ]
    assert [op_kind(op) for op in program.ops[1:]] == ["conv", "norm", "activation"]
    assert sum(var.size for var in program.parameters) == 1 + 112 + 8
    assert program.var("scale").summary.max == 2
    assert "nbviz.show(model, (x,))" in program.notes[0]
    assert set(op_cost(program.ops[1])) == {None}
    assert not is_program(Net())


def test_a_graph_module_with_and_without_shapes():
    module = torch.fx.symbolic_trace(Net())
    assert is_program(module)
    program = load(module)
    types = ["Conv2d", "BatchNorm2d", "ReLU", "chunk", "getitem", "mul"]
    assert [op.type for op in program.ops] == types
    assert program.ops[0].scope == ("body", "0")
    assert program.ops[-1].inputs["scale"] == [program.var("scale")]
    assert program.fetches[0].shape is None
    ShapeProp(module).propagate(torch.ones(1, 3, 8, 8))
    program = load(module)
    assert (program.fetches[0].shape, program.fetches[0].dtype) == ((1, 2, 6, 6), "float32")
    assert op_cost(program.ops[0]).flops == 2 * 27 * 4 * 36


def test_an_exported_program_has_weights_scopes_ports_and_symbols():
    model, x = Net().eval(), torch.ones(2, 3, 8, 8)
    exported = torch.export.export(model, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    program = load(exported)
    conv, _, _, chunk, mul = program.ops
    assert (conv.type, conv.scope, conv.attrs) == ("conv2d", ("body", "0"), {})
    assert conv.location.startswith("test_graphs.py:")
    assert program.scope_types[("body", "0")] == "Conv2d"
    assert conv.inputs["weight"][0].summary.max == model.body[0].weight.max().item()
    assert mul.input_vars[0] is chunk.output_vars[1]
    assert program.feeds[0].shape == ("batch", 3, 8, 8)
    assert program.fetches[0].shape == ("batch", 2, 6, 6)
    assert nbviz.trace(exported, x).fetches[0].summary.max == model(x).max().item()


def test_export_shows_none_ints_and_symbols():
    class Model(nn.Module):
        def forward(self, x, mask=None, k=2):
            return x * k, None, k, x.shape[0] * 2

    shapes = ({0: torch.export.Dim("batch")}, None, None)
    program = load(torch.export.export(Model(), (torch.ones(3, 4), None, 2), dynamic_shapes=shapes))
    assert [var.name for var in program.feeds] == ["x", "mask = None", "k"]
    assert program.feeds[2].read() == 2
    names = [var.name for var in program.fetches]
    assert names[1:3] == ["out[1] = None", "out[2]"]
    assert program.fetches[2].read() == 2
    assert names[3].endswith("= 2*batch")
    assert program.fetches[0].shape == ("batch", 4)


def test_cond_bodies_are_blocks():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 4)

        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda x: self.layer(x), lambda x: x.cos(), (x,))

    program = load(torch.export.export(Model().requires_grad_(False), (torch.ones(3, 4),)))
    (cond,) = (op for op in program.ops if op.blocks)
    bodies = [(body.label, [op.type for op in body.ops]) for body in cond.blocks]
    assert bodies == [("then", ["linear"]), ("else", ["cos"])]
    linear = cond.blocks[0].ops[0]
    assert linear.input_vars == [program.feeds[0], *program.parameters]
    assert program.fetches == cond.output_vars


def test_an_autograd_graph_has_nodes_saved_tensors_and_leaves():
    layer, x = nn.Linear(4, 2), torch.randn(3, 4, requires_grad=True)
    hidden = layer(x).relu()
    program = load(hidden.unbind()[2])
    types = ["TBackward0", "AddmmBackward0", "ReluBackward0", "UnbindBackward0"]
    assert [op.type for op in program.ops] == types
    assert program.ops[2].inputs["saved_result"][0].summary.max == hidden.max().item()
    assert program.ops[3].attrs == {"dim": 0}
    assert program.fetches == [program.ops[3].output_vars[2]]
    assert [var.shape for var in program.feeds] == [(3, 4)]
    assert sorted(var.shape for var in program.parameters) == [(2,), (2, 4)]
    hidden.sum().backward()
    program = load(hidden)
    assert "freed" in program.ops[2].attrs["saved_result"]
    assert program.feeds[0].grad_summary.max == x.grad.max().item()


def test_a_deep_autograd_graph_with_shared_nodes():
    y = torch.ones(1, requires_grad=True)
    for _ in range(5000):
        y = y + y
    assert len(load(y).ops) == 5000


def test_an_empty_saved_slot_is_skipped():
    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x, None)
            return x * 2

    (op,) = load(Custom.apply(torch.ones(2, requires_grad=True))).ops
    assert (op.type, len(op.inputs["saved_tensors"])) == ("CustomBackward", 1)


def test_a_result_without_history_says_so():
    with torch.no_grad():
        y = nn.Linear(2, 2)(torch.ones(2))
    with pytest.raises(nbviz.NbvizError, match="no grad_fn"):
        nbviz.load(y)


def test_a_graph_is_read_with_its_modules_weights_or_without_any():
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU())
    bare, owned = torch.fx.Tracer().trace(model), torch.fx.symbolic_trace(model).graph
    for graph, weights in (bare, 0), (owned, 2):
        program = load(graph)
        assert [op.type for op in program.ops] == ["Linear", "ReLU"]
        assert len(program.parameters) == weights
    assert bare.owning_module is None
