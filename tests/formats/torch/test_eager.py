import collections
import dataclasses
import gc
import inspect
import subprocess
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import nbviz
from nbviz import progress
from nbviz.formats.trace_error import TraceError


def types(program):
    return [op.type for op in program.ops]


def producers(op):
    return [var.producer and var.producer.type for var in op.input_vars]


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(4, 8)
        self.act = F.gelu
        self.down = nn.Linear(8, 4)

    def forward(self, x):
        return self.down(self.act(self.up(x), approximate="tanh"))


def test_ops_have_names_arguments_scopes_and_lines(trace):
    model, x = Mlp(), torch.randn(2, 4)
    program = trace(model, x)
    up, gelu, down = program.ops
    assert types(program) == ["linear", "gelu", "linear"]
    assert [op.scope for op in program.ops] == [("up",), (), ("down",)]
    assert program.scope_types[("up",)] == "Linear"
    assert gelu.attrs == {"approximate": "tanh"}
    assert {slot: v[0].name for slot, v in up.inputs.items()} == {
        "input": "x",
        "weight": "up.weight",
        "bias": "up.bias",
    }
    assert (producers(gelu), producers(down)[0]) == (["linear"], "gelu")
    assert up.location == f"test_eager.py:{inspect.getsourcelines(Mlp.forward)[1] + 1}"
    (out,) = program.fetches
    assert (out.name, out.shape, out.dtype) == ("out", (2, 4), "float32")
    assert out.summary.max == model(x).max().item()


@pytest.mark.parametrize(
    ("function", "op_type", "attrs"),
    [
        (lambda x: x.view(3, 2), "view", {"size": [3, 2]}),
        (lambda x: x.permute(1, 0), "permute", {"dims": [1, 0]}),
        (lambda x: x.transpose(0, 1), "transpose", {"dim0": 0, "dim1": 1}),
        (lambda x: x.sum(1), "sum", {"dim": 1}),
        (lambda x: x.mean(1, True), "mean", {"dim": 1, "keepdim": True}),
        (lambda x: x.to(torch.float16), "to", {"dtype": "float16"}),
        (lambda x: x[..., 1:, None], "getitem", {"index": "..., 1:, None"}),
        (lambda x: x * 2, "mul", {"other": 2}),
        (lambda x: 1 - x, "rsub", {"other": 1}),
        (lambda x: x.T, "T", {}),
        (lambda x: torch.cat([x, x], 1), "cat", {"dim": 1}),
        (lambda x: F.softmax(x, -1), "softmax", {"dim": -1}),
        (lambda x: torch.einsum("ab,cb->ac", x, x), "einsum", {"equation": "ab,cb->ac"}),
        (lambda x: torch.ops.aten.sum.dim_IntList(x, [0]), "sum", {"dim": [0]}),
    ],
)
def test_arguments_are_named(trace, function, op_type, attrs):
    (op,) = trace(function, torch.ones(2, 3)).ops
    assert (op.type, op.attrs) == (op_type, attrs)


def test_tracing_twice_gives_equal_programs_and_leaves_torch_as_it_was(trace):
    model, x = nn.Sequential(Mlp(), nn.Dropout(0.5)), torch.randn(2, 4)
    first, second = trace(model, x), trace(model, x)
    assert torch.tensor([torch.tensor(1.0)]).tolist() == [1.0]
    assert first.to_string(True, True) == second.to_string(True, True)
    assert first.fetches[0].summary.mean == second.fetches[0].summary.mean


def test_data_dependent_control_flow(trace):
    def function(x):
        return x.sin() if x.sum() > 0 else x.cos()

    assert types(trace(function, torch.ones(2))) == ["sum", "gt", "bool", "sin"]
    assert types(trace(function, -torch.ones(2))) == ["sum", "gt", "bool", "cos"]


@pytest.mark.parametrize("idle", [nn.Identity(), nn.Dropout().eval()])
def test_readers_of_an_input_that_a_child_returns_connect_to_its_producer(trace, idle):
    def function(x):
        y = x.sin()
        return idle(y).exp(), idle(y).abs(), y.neg()

    program = trace(function, torch.ones(2))
    reads = {op.type: producers(op) for op in program.ops}
    through = ["dropout"] if isinstance(idle, nn.Dropout) else ["sin"]
    assert (reads["exp"], reads["abs"], reads["neg"]) == (through, through, ["sin"])
    assert reads.get("dropout", ["sin"]) == ["sin"]


def test_children_that_hooks_would_miss(trace):
    class Coder(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.Linear(4, 4)

        def encode(self, x):
            return self.inner(x).relu()

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden = [nn.Linear(4, 4)]
            self.coder = Coder()
            self.again = nn.Linear(4, 4)

        def forward(self, x):
            x = self.coder.encode(self.hidden[0](x))
            return nn.Tanh()(self.again(self.again(self.again(x))))

    program = trace(Model(), torch.ones(4))
    scopes = [("hidden[0]",), ("coder", "inner"), ("coder",), *[("again",)] * 3, ("Tanh",)]
    assert [op.scope for op in program.ops] == scopes
    assert program.ops[0].inputs["weight"][0].name == "hidden[0].weight"
    assert len(program.parameters) == 6
    assert len({op.inputs["weight"][0] for op in program.ops[3:6]}) == 1


def test_a_function_names_the_modules_that_it_calls(trace):
    encoder = Mlp()
    program = trace(lambda x: encoder(x) + 1, torch.ones(4))
    assert program.ops[0].scope == ("encoder", "up")
    assert program.parameters[0].name == "encoder.up.weight"
    assert trace(encoder.forward, torch.ones(4)).ops[0].scope == ("up",)


def test_a_write_is_an_edge(trace, sources_of):
    def function(x):
        y = torch.zeros(3)
        y[:2] = x
        return y + 1

    program = trace(function, torch.tensor([4.0, 5.0]))
    zeros, setitem, add = program.ops
    assert (producers(setitem), producers(add)) == (["zeros", None], ["setitem"])
    assert (zeros.output_vars[0].summary.max, setitem.output_vars[0].summary.max) == (0, 5)


def test_a_write_through_a_view_reaches_only_what_it_overlaps(trace, sources_of):
    def function(x):
        y = torch.zeros(4)
        left, right = y.chunk(2)
        left.add_(x)
        return y * 2, right * 2

    whole, right = trace(function, torch.ones(2)).fetches
    assert (sources_of(whole), sources_of(right)) == ({"x"}, set())
    assert whole.producer.input_vars[0].summary.max == 1


def test_earlier_summaries_and_copies_keep_the_earlier_values(trace):
    program = trace(lambda x: (x * 2).relu_(), torch.tensor([-1.0, 1.0]), values="full")
    before, after = (op.output_vars[0] for op in program.ops)
    assert (before.summary.min, after.summary.min) == (-2, 0)
    assert (before.read().tolist(), after.read().tolist()) == ([-2, 2], [0, 2])


STEPS = {
    "add": lambda a, b: a + b,
    "add_": lambda a, b: a.add_(b.clone()),
    "flip": lambda a, b: a.flip(0),
    "view": lambda a, b: a.view(4),
    "detach": lambda a, b: a.detach(),
    "setitem": lambda a, b: a.__setitem__(slice(2), b[2:].clone()) or a,
    "through a view": lambda a, b: (a[1:3].mul_(b[:2].clone()), a)[1],
    "out": lambda a, b: torch.add(b.clone(), 1, out=a),
}


@given(st.lists(st.tuples(st.sampled_from(sorted(STEPS)), *[st.integers(0, 9)] * 2), max_size=8))
def test_any_mix_of_views_and_writes_has_every_edge_and_value(sources_of, steps):
    def function(x, y, z):
        values = [x, y, z]
        for step, first, second in steps:
            values.append(STEPS[step](values[first % len(values)], values[second % len(values)]))
        return [value * 1 for value in values]

    inputs = {name: torch.rand(4) + 1 for name in "xyz"}
    program = nbviz.trace(function, (), inputs, values="full")
    program.validate()
    expected = function(**{name: x.clone() for name, x in inputs.items()})
    for var, value in zip(program.fetches, expected, strict=True):
        assert torch.equal(var.producer.input_vars[0].read(), value)
    for changed in inputs:
        moved = function(**{name: x + (name == changed) for name, x in inputs.items()})
        for var, old, new in zip(program.fetches, expected, moved, strict=True):
            assert torch.equal(old, new) or changed in sources_of(var)


def test_structured_inputs_and_outputs_are_named(trace):
    @dataclasses.dataclass
    class Batch:
        image: torch.Tensor

    class Box:
        def __init__(self, inside):
            self.inside = inside

    Point = collections.namedtuple("Point", "x y")
    outside = [torch.ones(2)]

    def function(pair, batch, box, *rest, scale):
        total = pair[0] + pair[1] + batch.image + box.inside + rest[0]["k"] + outside[0]
        return {"a": total * scale, "b": Box(Point(total, total)), "c": pair[0]}

    x = [torch.ones(2) for _ in range(6)]
    program = trace(function, ((x[0], x[1]), Batch(x[2]), Box(x[3]), {"k": x[4]}), {"scale": x[5]})
    feeds = ["pair[0]", "pair[1]", "batch.image", "box.inside", 'rest[0]["k"]', "scale"]
    assert [var.name for var in program.feeds] == feeds
    fetches = ['out["a"]', 'out["b"].inside.x', 'out["b"].inside.y', 'out["c"]']
    assert [var.name for var in program.fetches] == fetches
    stranger = program.ops[4].inputs["other"][0]
    assert (stranger.role, stranger.producer, stranger.summary.max) == ("constant", None, 1)


def test_tied_weights_are_one_parameter(trace):
    model = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 10, bias=False))
    model[1].weight = model[0].weight
    for program in (trace(model, torch.tensor([1])), nbviz.load(model)):
        (weight,) = program.parameters
        assert [op.inputs["weight"] for op in program.ops] == [[weight], [weight]]


def test_two_edges_output_ports_and_order(trace):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(nn.ReLU() for _ in range(12))

        def forward(self, x):
            x = (x * x).split([1, 3])[1]
            for layer in self.layers:
                x = layer(x)
            return x

    program = trace(Model(), torch.ones(4))
    square, split, first, *_ = program.ops
    assert square.input_vars == program.feeds * 2
    assert first.input_vars == [split.output_vars[1]]
    assert [op.scope for op in program.ops[2:]] == [(f"layers.{i}",) for i in range(12)]


def test_a_lazy_model_is_left_lazy_and_the_message_says_what_to_do():
    model = nn.Sequential(nn.LazyLinear(3))
    with pytest.raises(nbviz.NbvizError, match="call it once yourself"):
        nbviz.trace(model, torch.ones(2, 4))
    assert model[0].has_uninitialized_params()
    assert "first call" in nbviz.load(model).parameters[0].absent


def test_bfloat16(trace):
    model, x = Mlp().bfloat16(), torch.randn(2, 4).bfloat16()
    (out,) = trace(model, x).fetches
    assert (out.dtype, out.summary.min) == ("bfloat16", model(x).min().item())


def test_meta_and_fake_models_have_shapes_and_say_why_no_values(trace):
    from torch._subclasses import FakeTensorMode

    programs = [trace(Mlp().to("meta"), torch.ones(2, 4), loss=torch.sum)]
    with FakeTensorMode():
        programs.append(trace(Mlp(), torch.ones(2, 4)))
    for program in programs:
        assert types(program)[:3] == ["linear", "gelu", "linear"]
        out = program.fetches[0]
        assert (out.shape, out.summary) == ((2, 4), None)
        assert "no values" in out.absent


def test_compiled_models_run_eagerly(trace):
    inner = torch.compile(nn.Sequential(torch.compile(Mlp())))
    program = trace(inner, torch.ones(4))
    assert [op.scope for op in program.ops] == [("0", "up"), ("0",), ("0", "down")]
    assert program.parameters[0].name == "0.up.weight"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_seen_too(trace, sources_of):
    model = nn.Sequential(nn.Linear(4, 4), torch.jit.script(nn.Sequential(Mlp())), nn.ReLU())
    program = trace(model, torch.ones(2, 4))
    assert "gelu" in types(program)
    assert sources_of(program.fetches[0]) == {"input", *dict(model.named_parameters())}


def test_vmap_and_custom_functions_keep_their_edges(trace, sources_of):
    class Straight(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x

    def function(x, y):
        return torch.vmap(lambda a, b: a.sin() * b)(Straight.apply(x), y)

    program = trace(function, (torch.ones(2, 3, requires_grad=True), torch.ones(2, 3)))
    assert sources_of(program.fetches[0]) == {"x", "y"}
    assert program.fetches[0].summary.max == torch.ones(1).sin().item()


def test_inference_mode_and_sparse_tensors(trace, sources_of):
    with torch.inference_mode():
        x = torch.ones(3, 3)
        program = trace(lambda s, x: torch.sparse.mm(s, x.mul_(2)), (torch.eye(3).to_sparse(), x))
    assert sources_of(program.fetches[0]) == {"s", "x"}
    assert (program.fetches[0].summary.max, x.max()) == (2, 1)


def test_a_failing_op_is_marked_in_the_partial_program():
    with pytest.raises(TraceError, match=r"failed at linear \(1.up, test_eager.py:\d+\)") as caught:
        nbviz.trace(nn.Sequential(nn.Linear(4, 5), Mlp()), torch.ones(2, 4))
    caught.value.program.validate()
    ran, failed = caught.value.program.ops
    assert ran.problem is None and ran.output_vars[0].summary is not None
    assert "cannot be multiplied" in failed.problem
    assert [var.shape for var in failed.input_vars] == [(2, 5), (8, 4), (8,)]
    assert isinstance(caught.value.__cause__, RuntimeError)


def test_a_python_error_is_a_raise_op_and_a_handled_error_is_nothing():
    class Picky(nn.Module):
        def forward(self, x):
            try:
                x.view(7)
            except RuntimeError:
                raise ValueError(f"see {__file__}") from None

    with pytest.raises(TraceError) as caught:
        nbviz.trace(nn.Sequential(nn.ReLU(), Picky()), torch.ones(2))
    relu, failed = caught.value.program.ops
    assert (failed.type, failed.scope) == ("raise", ("1",))
    assert failed.problem == "ValueError: see test_eager.py"
    assert failed.inputs == {"x": relu.output_vars}


def test_values_false_keeps_no_value(trace):
    program = trace(Mlp(), torch.ones(4), values=False)
    assert all(var.summary is None for var in program.global_block().vars.values())
    assert program.fetches[0].shape == (4,)


def test_values_are_let_go_as_in_a_plain_call(trace):
    alive = []

    class Layer(nn.Module):
        def forward(self, x):
            x = x + 1
            alive.append(weakref.ref(x.untyped_storage()))
            counts.append(sum(ref() is not None for ref in alive))
            return x

    model, counts = nn.Sequential(*(Layer() for _ in range(20))), []
    gc.disable()
    try:
        trace(model, torch.ones(4))
        assert max(counts) == 2
        assert not any(ref() is not None for ref in alive)
    finally:
        gc.enable()


def test_a_long_trace_shows_progress_on_a_terminal_and_not_in_a_log(trace, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_BAR", 0)
    trace(Mlp(), torch.ones(4))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True, raising=False)
    trace(Mlp(), torch.ones(4))
    assert "Tracing Mlp" in capsys.readouterr().err


@pytest.mark.slow
def test_tracing_does_not_import_the_compiler_and_survives_code_that_does():
    code = """
import sys, torch, nbviz
layer = torch.nn.Linear(2, 1)
nbviz.trace(layer, torch.ones(2), backward=True)
assert "torch._dynamo" not in sys.modules
program = nbviz.trace(lambda x: torch.cond(x.sum() > 0, layer, torch.sum, (x,)), torch.ones(2))
print(*(op.type for op in program.ops))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "sum gt bool linear\n", done.stderr


def test_a_view_that_torch_does_not_report_keeps_its_edge(trace, sources_of):
    program = trace(lambda x: (x * 2).as_subclass(torch.Tensor) + 1, torch.ones(2))
    assert sources_of(program.fetches[0]) == {"x"}


@pytest.mark.parametrize("backward", [False, True])
def test_a_forward_pass_that_differentiates(trace, backward):
    def force(x):
        x.requires_grad = True
        return torch.autograd.grad(x.sin().sum(), x, create_graph=True)[0].sum()

    x = torch.ones(2)
    program = trace(force, x, backward=backward)
    assert types(program) == ["sin", "sum", "ones_like", "expand", "cos", "mul", "sum"]
    assert not x.requires_grad
    if backward:
        assert program.feeds[0].grad_summary.max == -x.sin().max()
