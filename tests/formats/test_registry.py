"""Formats from other packages, and the test that every reader passes."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import nbviz
from nbviz.analysis import op_cost, op_kind
from nbviz.formats import registry
from tests.display.viewing import documents
from tests.formats.files.samples import MODELS, params_bytes


@pytest.fixture
def toy(toy_plugin, monkeypatch):
    monkeypatch.syspath_prepend(toy_plugin.site)
    registry.formats.cache_clear()
    yield toy_plugin.model
    registry.formats.cache_clear()


@pytest.mark.parametrize("suffix", MODELS)
def test_the_readers_of_onnx_and_paddle_conform(suffix, tmp_path):
    (tmp_path / f"m{suffix}").write_bytes(MODELS[suffix])
    (tmp_path / "m.pdiparams").write_bytes(params_bytes())
    assert nbviz.check_format(tmp_path / f"m{suffix}") is None


def test_a_plugin_says_what_its_ops_mean(toy):
    nbviz.check_format(toy)
    program = nbviz.load(toy.parent)
    assert [op_kind(op) for op in program.ops] == ["linear", "activation", "linear"]
    assert [op_cost(op).flops for op in program.ops] == [64, 24, 32]
    assert np.array_equal(program.var("w2").read(), np.arange(32, 48).reshape(8, 2))
    shared = nbviz.show(toy, values=False).scene.program
    assert shared.ops[0].attrs == {"units": 8, "at": "(left out)"}


def test_reports_and_errors_know_a_plugins_suffix(toy, tmp_path):
    assert len(documents(nbviz.report([str(toy)], tmp_path / "r.html").read_text())) == 1
    with pytest.raises(nbviz.NbvizError, match="there is no such file"):
        nbviz.report(["missing.toy"], tmp_path / "r.html")
    with pytest.raises(nbviz.NbvizError, match=r"cannot run model\.toy"):
        nbviz.trace(toy, np.ones((1, 4)))


@pytest.mark.slow
def test_the_command_opens_a_plugins_file(toy_plugin, tmp_path):
    command = [sys.executable, "-m", "nbviz", toy_plugin.model]
    subprocess.run(command, cwd=tmp_path, env=toy_plugin.environ, check=True)
    assert len(documents((tmp_path / "model.html").read_text())) == 1


def test_a_broken_plugin_leaves_the_other_formats_working(toy, monkeypatch, tmp_path):
    monkeypatch.setattr("nbviz_toy.FORMAT", None)
    (tmp_path / "m.onnx").write_bytes(MODELS[".onnx"])
    with pytest.warns(UserWarning, match="cannot use the format 'toy'"):
        assert nbviz.load(tmp_path / "m.onnx").ops


def with_another_shape(program, file):
    program.parameters[0].shape = (8, 4)


def trusting_the_file(program, file):
    np.testing.assert_array_equal(program.parameters[0].read().ravel(), np.arange(32))


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (with_another_shape, "values of another"),
        (trusting_the_file, "meets a damaged file with AssertionError"),
        (lambda program, file: program.parameters.pop(), "out of program.parameters"),
        (lambda program, file: program.notes.append(str(file.path)), "the file's folder"),
        (lambda program, file: setattr(program, "dialect", None), "no dialect"),
        (lambda program, file: setattr(program.parameters[0], "stored", None), "neither values"),
        (lambda program, file: program.ops[0].attrs.update(at=np.random.rand()), "on each load"),
    ],
)
def test_a_reader_that_breaks_a_rule_fails(toy, monkeypatch, spoil, fault):
    import nbviz_toy

    def read(file):
        spoil(program := nbviz_toy.read(file), file)
        return program

    monkeypatch.setattr(nbviz_toy, "FORMAT", replace(nbviz_toy.FORMAT, read=read))
    with pytest.raises(AssertionError, match=fault):
        nbviz.check_format(toy)
