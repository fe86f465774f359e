"""With `values=False`, other data of the same shapes gives the same bytes, in every output."""

import numpy as np
import onnx
import pytest
import torch
from click.testing import CliRunner

import nbviz
from nbviz.formats.trace_error import TraceError
from nbviz.hosts import cli

F = torch.nn.functional
SECRETS = (7319, 2846)


@pytest.fixture
def outputs(tmp_path):
    def written(source, **options):
        widget = nbviz.show(source, **options) if not hasattr(source, "to_html") else source
        files = [
            nbviz.report(source, tmp_path / "r.html", **options),
            *(nbviz.export(source, tmp_path / name, **options) for name in ("g.svg", "g.dot")),
        ]
        texts = [path.read_text("utf-8") for path in files]
        if widget is not source:
            program = widget.program
            texts += [
                widget.to_html(),
                program.to_string(False, True),
                program.to_graphviz().source,
            ]
            texts += [repr(widget), repr(nbviz.diff(program, program))]
        return texts

    return written


@pytest.fixture
def check_drawn(outputs):
    """`make` gives a source with values, which the drawing call must leave out."""

    def check(make):
        first, second = map(make, SECRETS)
        assert nbviz.show(first).to_html() != nbviz.show(second).to_html()
        assert outputs(first, values=False) == outputs(second, values=False)

    return check


@pytest.fixture
def check_traced(outputs, check_drawn):
    """`make` gives a source and its inputs. Either the trace or the drawing call is told."""

    def check(make):
        check_drawn(lambda secret: traced(*make(secret)))
        first, second = (traced(*make(secret), values=False) for secret in SECRETS)
        assert outputs(first) == outputs(second)

    return check


def traced(source, args, **options):
    try:
        return nbviz.trace(source, args, **options)
    except TraceError as error:
        return error.program


def raising(message):
    def function(x, n):
        raise ValueError(message(x, n))

    return function


TORCH_CALLS = {
    "operands": lambda x, n: (x / x.max().item() > n) * complex(0, n) + n**x,
    "flag as an operand": lambda x, n: x * (n > 5000),
    "bounds and fills": lambda x, n: F.pad(x.clamp(0, n), (1, 1), value=n).masked_fill(x[0] > 0, n),
    "factories": lambda x, n: torch.full((2,), n) + torch.arange(n, n + 2) + torch.tensor([n, 1]),
    "settings": lambda x, n: F.huber_loss(x, x.bernoulli(1 / n), delta=n) + x.norm(p=n),
    "positions": lambda x, n: torch.ones(9000, 2)[[n, 1], :1].roll(n).tril(n),
    "windows": lambda x, n: F.pad(torch.ones(9000)[n : n + 2].narrow(0, n % 2, 1), (n, 9000 - n)),
    "assignment": lambda x, n: torch.ones(9000).__setitem__(-n, n),
    "counts": lambda x, n: torch.ones(9000).kthvalue(n)[0] + x.chunk(n)[0],
    "NaN": lambda x, n: (x - 5000).log(),
    "sparse": lambda x, n: (x > 5000).to_sparse(),
    "keys": lambda x, n: {f"name {n}": x + 1, n: {(n, "]"): x + 2}},
    "bad index": lambda x, n: x[torch.tensor([n])],
    "bad size": lambda x, n: x.view(n),
    "bad key": lambda x, n: {}[f"record {chr(n)}"],
    "printed size": raising(lambda x, n: f"bad shape: size {n} in {x}"),
}


@pytest.mark.parametrize("name", TORCH_CALLS)
def test_torch_calls(name, check_traced):
    check_traced(lambda n: (TORCH_CALLS[name], (torch.full((4,), n + 0.5), n)))


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("framework", ["torch", "jax.numpy"])
def test_keys_of_inputs(framework, fails, check_traced):
    ones = pytest.importorskip(framework).ones

    def total(records):
        return sum(row for rows in records.values() for row in rows.values()) @ ones(2 + fails)

    check_traced(lambda n: (total, ({f'a "{n}"]': {n: ones(2)}, f"b{n}": {n: ones(2)}},)))


@pytest.mark.slow
def test_torch_graphs(check_drawn):
    class Scaled(torch.nn.Module):
        def __init__(self, k):
            super().__init__()
            self.k = k

        def forward(self, x):
            return x * self.k

        def extra_repr(self):
            return f"{self.k}, fitted_{self.k}=1, mode='{self.k}', stride=2"

    check_drawn(lambda n: nbviz.load(Scaled(n)))
    check_drawn(lambda n: nbviz.load(torch.export.export(Scaled(n), (torch.ones(2),))))
    check_drawn(lambda n: nbviz.load(torch.ones(2, requires_grad=True) ** n))


def test_gradients(check_drawn):
    def make(n):
        x = torch.tensor([n - SECRETS[1], 1.0], requires_grad=True)
        return nbviz.trace(lambda x: (x.sqrt() * 0).sum(), x, backward=True)

    check_drawn(make)


@pytest.mark.slow
def test_jax(check_traced):
    import jax
    import jax.numpy as jnp

    def function(x, n):
        jax.debug.print(f"record {n}")
        looped = jax.lax.while_loop(lambda y: y[0] < 5000, lambda y: y * 2, x)
        chosen = jax.lax.cond(x[0] > 5000, jnp.sin, jnp.log, -x)
        return jnp.where(looped > n, n, chosen) + jnp.ones(9000)[n : n + 2] + np.array([n, 1])

    check_traced(lambda n: (function, (jnp.full(2, n + 0.5), n)))


def onnx_model(n):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 10, "ai.onnx.ml": 2], doc_string: "by {n}",
         metadata_props: ["rows": "{n}"]>
        g (int64[1] x) => (float[1] y, string[1] word) <float[2] table = {{{n}, 1}}> {{
            word = ai.onnx.ml.LabelEncoder<keys_int64s=[{n}], values_strings=["w{n}"],
                default_string="d{n}">(x)
            row = Gather(table, x)
            k = Constant<value=float[1] {{{n}}}>()
            scaled = ai.onnx.ml.Scaler<offset=[{n}.0], scale=[2.0]>(row)
            clipped = Clip<max={n}.0>(scaled)
            y = Mul(clipped, k)
        }}""")
    model.graph.node[0].doc_string = f"fitted on {n}"
    return model


def test_onnx(check_drawn, check_traced):
    check_drawn(lambda n: nbviz.load(onnx_model(n)))
    check_traced(lambda n: (onnx_model(n), np.array([n % 2])))
    check_traced(lambda n: (onnx_model(n), np.array([n])))


@pytest.mark.parametrize("legacy", [False, True])
def test_paddle_programs(legacy, check_drawn):
    paddle = pytest.importorskip("paddle")

    def make(n):
        guard = paddle.pir_utils.OldIrGuard if legacy else paddle.pir_utils.IrGuard
        with guard(), paddle.utils.unique_name.guard():
            main = paddle.static.Program()
            with paddle.static.program_guard(main, paddle.static.Program()):
                x = paddle.static.data("x", [9000])[n : n + 2] * (n + 0.5) + n
                table = paddle.assign(np.array([n, 1], "float32"))
                y = paddle.clip(x, max=n) + paddle.full([2], n) + table
                paddle.static.Print(y, message=f"record {n}")
            return nbviz.load(main)

    check_drawn(make)


def test_a_program_built_by_hand(check_drawn):
    def make(n):
        program = nbviz.Program()
        block = program.global_block()
        block.create_var("k", role="constant", value=n)
        block.create_var("x", [2]).absent = f"row {n} is missing"
        op = block.append_op("pick", ["x", "k"], "y", {"axis": n / 3, "mode": f"m{n}", "row": n})
        op.problem = f"row {n} is wrong"
        program.notes.append(f"Fitted on {n}.")
        return program

    check_drawn(make)


def test_diffs(check_drawn):
    def run(n):
        return nbviz.trace(lambda x: (x * n).softmax(0), torch.full((2,), n + 0.5))

    check_drawn(lambda n: nbviz.diff(run(SECRETS[0]), run(n)))


def test_a_widget_does_not_tell_where_its_nan_was(outputs):
    def widget(n):
        layers = [torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU()) for _ in range(30)]
        layers[n % 30][0].bias.data[0] = torch.nan
        return nbviz.show(torch.nn.Sequential(*layers), torch.ones(2), color_by="range")

    first, second = map(widget, SECRETS)
    assert first.selected != second.selected
    assert outputs(first, values=False) == outputs(second, values=False)


@pytest.mark.parametrize(
    "command",
    ["m.onnx --details", "m.onnx", "m.onnx --report", "diff a.onnx m.onnx"],
)
def test_the_command_line(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx_model(SECRETS[0]), "a.onnx")

    def written(n, *flags):
        onnx.save(onnx_model(n), "m.onnx")
        result = CliRunner().invoke(cli.main, [*command.split(), *flags])
        assert result.exit_code == 0, result.output
        return result.stdout, [path.read_bytes() for path in tmp_path.glob("*.html")]

    assert written(SECRETS[0]) != written(SECRETS[1])
    assert written(SECRETS[0], "--no-values") == written(SECRETS[1], "--no-values")
