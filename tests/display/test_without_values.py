"""`values=False` also leaves out the values that travel as Python numbers."""

import base64
import json
import re

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper, save

import nbviz
from nbviz import cli
from nbviz.program.privacy import without_folders
from tests.display.viewing import documents

SECRET = 7319
F = torch.nn.functional


@pytest.fixture
def written(tmp_path):
    """The text of a report and of DOT, and the scene that the report holds packed."""

    def write(source, values=False):
        page = nbviz.report(source, tmp_path / "r.html", values=values).read_text()
        (scene,) = documents(page)
        picture = base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', page)[1])
        dot = nbviz.export(source, tmp_path / "g.dot", values=values).read_text()
        text = re.sub(r"(?s)<script.*?</script>|[\w+/=]{200,}", "", page)
        return text + dot + json.dumps(scene, ensure_ascii=False) + picture.decode(), scene

    return write


@pytest.fixture
def check_hidden(written):
    def check(source):
        assert str(SECRET) in written(source, values=True)[0]
        assert str(SECRET) not in written(source)[0]

    return check


def raising(message):
    def function(x, ids):
        raise ValueError(message(x, ids))

    return function


TORCH_CALLS = {
    "item": lambda x, ids: x / x.max().item(),
    "integer operand": lambda x, ids: ids.item() - x,
    "comparison": lambda x, ids: x > ids.item(),
    "complex": lambda x, ids: x * complex(0, ids.item()),
    "power": lambda x, ids: ids.item() ** x,
    "clamp": lambda x, ids: x.clamp(0, ids.item()),
    "where": lambda x, ids: torch.where(x > 0, ids.item(), 0),
    "full": lambda x, ids: torch.full((2,), ids.item()),
    "masked_fill": lambda x, ids: x.masked_fill(x > 0, ids.item()),
    "pad": lambda x, ids: F.pad(x, (1, 1), value=ids.item()),
    "linspace": lambda x, ids: torch.linspace(0, ids.item(), 3),
    "foreach": lambda x, ids: torch._foreach_mul([x], ids.tolist()),
    "setting": lambda x, ids: F.huber_loss(x, x + 1, delta=x.max().item()),
    "list index": lambda x, ids: torch.ones(9000, 2)[ids.tolist(), :1],
    "lone index": lambda x, ids: torch.ones(9000)[-ids.item()],
    "select": lambda x, ids: torch.ones(9000).select(0, ids.item()),
    "setitem": lambda x, ids: x.clone().__setitem__(0, ids.item()),
    "bad index": lambda x, ids: x[ids],
    "bad target": lambda x, ids: F.cross_entropy(x[None], ids),
    "printed tensor": raising(lambda x, ids: f"bad shape of {ids}"),
    "printed list": raising(lambda x, ids: f"size 1 batch: {ids.tolist()}"),
    "printed float": raising(lambda x, ids: f"bad size {x.max().item()}"),
    "printed integer": raising(lambda x, ids: f"token {ids.item()} is unknown"),
}


@pytest.mark.parametrize("name", TORCH_CALLS)
def test_torch_scalars(name, check_hidden):
    check_hidden(nbviz.show(TORCH_CALLS[name], (torch.full((4,), 7319.5), torch.tensor([SECRET]))))


def test_torch_graphs(check_hidden):
    class Scaled(torch.nn.Module):
        def forward(self, x, k):
            return x * k

    check_hidden(torch.export.export(Scaled(), (torch.ones(2), 7319.5)))
    check_hidden(nbviz.load(torch.ones(2, requires_grad=True) ** SECRET))


@pytest.mark.parametrize("scalar", [SECRET, 7319.5])
def test_jax_scalars(scalar, check_hidden):
    import jax.numpy as jnp

    def function(x, k):
        return jnp.where(x > k, k, x * k) + jnp.full(2, k) + jnp.clip(x, 0, k)

    check_hidden(nbviz.trace(function, (jnp.ones(2), scalar)))


@pytest.mark.parametrize("legacy", [False, True])
def test_paddle_scalars(legacy, check_hidden):
    import paddle

    with (paddle.pir_utils.OldIrGuard if legacy else paddle.pir_utils.IrGuard)():
        main = paddle.static.Program()
        with paddle.static.program_guard(main, paddle.static.Program()):
            x = paddle.static.data("x", [2])
            paddle.clip(x * 7319.5 + SECRET, max=SECRET) + paddle.full([2], 7319.5)
        check_hidden(nbviz.load(main))


def onnx_model(node, *initializers):
    ends = [[helper.make_tensor_value_info(name, TensorProto.INT64, [1])] for name in "xy"]
    graph = helper.make_graph([node], "model", *ends, initializers)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 10)])


def test_onnx_error(check_hidden):
    table = numpy_helper.from_array(np.arange(2), "table")
    model = onnx_model(helper.make_node("Gather", ["table", "x"], ["y"]), table)
    check_hidden(nbviz.show(model, np.array([SECRET])))


def test_diff_facts(check_hidden, written):
    def traced(k, dim):
        return nbviz.trace(lambda x: (x * k).softmax(dim), torch.ones(2, 2))

    found = nbviz.diff(traced(7319.5, 0), traced(2, 1))
    check_hidden(found)
    facts = [op["change"]["facts"] for op in written(found)[1]["ops"]]
    assert facts == [[["other", "(left out)", "(left out)"]], [["dim", "0", "1"]]]


def test_diff_on_the_command_line(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.onnx", "b.onnx")]
    for path, bound in zip(paths, (7319.5, 2.0), strict=True):
        save(onnx_model(helper.make_node("Clip", ["x"], ["y"], max=bound)), path)
    assert "max 7319.5 → 2.0" in CliRunner().invoke(cli.diff, paths).output
    bare = CliRunner().invoke(cli.diff, [*paths, "--no-values"]).output
    assert "max (left out) → (left out)" in bare


def test_structure_stays(written):
    def function(x):
        y = F.layer_norm(F.max_pool1d(x, 2, stride=3), (3,), eps=0.25)
        return y[1:-1:2, [0, 2]].sum(dim=-1) * 2

    ops = written(nbviz.trace(function, torch.ones(4, 9)))[1]["ops"]
    pool, norm, pick, total, product = (dict(op["attrs"]) for op in ops)
    assert (pool["kernel_size"], pool["stride"]) == ("2", "3")
    assert (norm["normalized_shape"], norm["eps"]) == ("[3]", "0.25")
    assert (pick, total) == ({"index": "1:-1:2, [?, ?]"}, {"dim": "-1"})
    assert product == {"other": "(left out)"}


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ x,
        lambda x: x + x.T,
        lambda x: x.view(7),
        lambda x: x.sum(5),
        lambda x: torch.cat([x, x.T]),
        lambda x: x[x[0] > 0],
        lambda x: F.layer_norm(x, (5,)),
        lambda x: F.conv1d(x, torch.ones(1, 4, 1)),
        lambda x: F.conv2d(x, torch.ones(1, 4, 1, 1)),
    ],
)
def test_shape_mismatches_stay(function, written):
    widget = nbviz.show(function, torch.ones(2, 3))
    assert written(widget)[1]["ops"][-1]["problem"] == widget.program.ops[-1].problem


def test_a_message_keeps_its_sizes(written):
    scene = written(nbviz.show(lambda x: x[torch.tensor([9])], torch.ones(4)))[1]
    assert scene["notes"][0][0].endswith("index ? is out of bounds for dimension 0 with size 4")


@pytest.mark.parametrize(
    ("message", "cut"),
    [
        ("see file:///home/me/a.py", "see a.py"),
        ("see file:///C:/Users/me/a.py", "see a.py"),
        ("path=/home/me/a.py, [/home/me/b.py] `/home/me/c.py`", "path=a.py, [b.py] `c.py`"),
        ("/home/me/a.py and /home/my files/b.py", "a.py and b.py"),
        ("no folder '/usr/me/data'", "no folder 'data'"),
        (r"c:\Users\me\a.py 'C:\\Users\\me\\b' \\host\me\c.py", "a.py 'b' c.py"),
        ("https://pytorch.org/docs/stable/a.html", None),
        ("node /encoder/layer/MatMul failed", None),
        ("a/b/c.py: 1 / 2 / 3.5", None),
    ],
)
def test_folders_are_cut_from_messages(message, cut):
    assert without_folders(message) == (cut or message)


def test_a_failure_has_no_folder(written):
    widget = nbviz.show(raising(lambda x, ids: "see file:///home/me/a.py"), (torch.ones(1), 0))
    assert written(widget, values=True)[1]["ops"][-1]["problem"] == "ValueError: see a.py"
