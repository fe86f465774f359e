import subprocess
import sys
from collections import OrderedDict

import jax
import numpy as np
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import nbviz
from nbviz.example import example_model


@pytest.fixture
def shell(tmp_path):
    config = Config({"HistoryManager": {"enabled": False}})
    main = sys.modules["__main__"]
    yield InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


def shown(shell, obj):
    return shell.display_formatter.format(obj)[0]


def exported():
    return torch.export.export(torch.nn.Linear(2, 3), (torch.ones(1, 2),))


@pytest.mark.parametrize(
    ("make", "mark"),
    [
        (lambda: np.eye(3), "numpy.ndarray"),
        (lambda: torch.nn.Linear(2, 3).weight, "torch.Parameter"),
        (lambda: pytest.importorskip("paddle").ones([2]), "paddle.Tensor"),
        (lambda: jax.numpy.ones(2), "jax.Array"),
        (lambda: torch.nn.Linear(2, 3).state_dict(), "2 tensors"),
        (lambda: (np.ones(2), {"a": torch.ones(2)}, None), "2 tensors"),
        (example_model, "Graph of"),
        (lambda: nbviz.load(example_model()), "Graph of"),
        (exported, "Graph of"),
        (lambda: torch.fx.symbolic_trace(torch.nn.Linear(2, 3)).graph, "Graph of"),
        (lambda: torch.fx.Tracer().trace(torch.nn.Linear(2, 3)), "Graph of"),
        (lambda: jax.make_jaxpr(jax.numpy.sin)(1.0), "Graph of"),
    ],
)
def test_it_adds_html_leaves_the_text_and_can_be_undone(shell, make, mark):
    obj = make()
    before, members = shown(shell, obj), set(vars(type(obj)))
    assert list(before) == ["text/plain"]
    shell.run_line_magic("load_ext", "nbviz")
    shell.run_line_magic("reload_ext", "nbviz")
    after = shown(shell, obj)
    assert mark in after.pop("text/html")
    assert after == before
    assert set(vars(type(obj))) == members
    shell.run_line_magic("unload_ext", "nbviz")
    assert shown(shell, obj) == before


class OwnHtml(OrderedDict):
    def _repr_html_(self):
        return "mine"


class OwnBundle:
    def _repr_mimebundle_(self, include, exclude):
        return {"text/markdown": "mine"}


def test_everything_else_is_left_alone(shell, capsys):
    loop = []
    loop.append(loop)
    others = [3, "a.npy", np.float32(1), [], {}, [[1, 2]], loop, [1, 2, np.ones(2)], np.ndarray]
    others += [torch.nn.Linear(2, 3), torch.Size([2]), OwnHtml(a=np.ones(2)), OwnBundle()]
    others.append(nbviz.tensor({"a": np.ones(2)}))
    before = [shown(shell, obj) for obj in others]
    shell.run_line_magic("load_ext", "nbviz")
    assert [shown(shell, obj) for obj in others] == before
    assert capsys.readouterr() == ("", "")


def test_formatters_of_others_win_and_survive(shell):
    formatters = shell.display_formatter
    formatters.formatters["text/html"].for_type(np.ndarray, lambda _: "theirs")
    shell.run_line_magic("load_ext", "nbviz")
    formatters.mimebundle_formatter.for_type(list, lambda _: {"text/html": "later"})
    for _ in range(2):
        assert shown(shell, np.ones(2))["text/html"] == "theirs"
        assert shown(shell, [np.ones(2)])["text/html"] == "later"
        shell.run_line_magic("unload_ext", "nbviz")


def test_a_framework_that_cannot_be_read_breaks_no_display(tmp_path):
    (tmp_path / "torch.py").write_text("class Thing: pass")
    code = """
import sys
sys.path.insert(0, sys.argv[1])
import torch
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(ipython_dir=sys.argv[1])
shell.run_line_magic("load_ext", "nbviz")
for obj in (1 + 1, [1], {"a": None}, torch.Thing(), [torch.Thing()]):
    assert list(shell.display_formatter.format(obj)[0]) == ["text/plain"]
"""
    run = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


@pytest.mark.slow
def test_a_framework_may_be_imported_later(tmp_path):
    code = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(ipython_dir=sys.argv[1])
shell.run_line_magic("load_ext", "nbviz")
shell.display_formatter.format([1])
assert not {"torch", "paddle", "jax"} & set(sys.modules)
import jax
assert "jax.Array" in shell.display_formatter.format(jax.numpy.ones(2))[0]["text/html"]
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
