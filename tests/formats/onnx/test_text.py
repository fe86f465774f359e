"""ONNX saved as text."""

import json

import numpy as np
import onnx
import pytest

import nbviz
from nbviz.example import example_model

pytestmark = pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")

SUFFIXES = [".onnxtxt", ".textproto", ".json"]
MODEL = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 18]>
    net (float[n, 2] x) => (float[n, 3] y) <float[2, 3] w = {1, 2, 3, 4, 5, -6.5}> {
        h = MatMul(x, w)
        y = LeakyRelu<alpha = 0.5>(h)
    }""")


def check(program):
    assert [op.type for op in program.ops] == ["MatMul", "LeakyRelu"]
    assert not nbviz.diff(MODEL, program).changes
    assert program.parameters[0].read().tolist() == [[1, 2, 3], [4, 5, -6.5]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_is_read_and_run_as_the_model(suffix, tmp_path):
    onnx.save(MODEL, path := tmp_path / f"model{suffix}")
    check(nbviz.load(path))
    check(nbviz.load(tmp_path))
    traced = nbviz.trace(path, np.ones((1, 2), np.float32), values="full")
    assert traced.fetches[0].read().tolist() == [[5, 7, -1.75]]
    nbviz.check_format(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(suffix, encoding, tmp_path):
    onnx.save(MODEL, path := tmp_path / f"model{suffix}")
    comments = "" if suffix == ".json" else "# Written by hand.\n" * 60
    path.write_text(comments + path.read_text(), encoding, newline="\r\n")
    check(nbviz.load(path))


def test_json_with_sorted_keys(tmp_path):
    onnx.save(model := example_model(1), path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert not nbviz.diff(model, path).changes


def test_external_data_and_the_binary_twin(tmp_path):
    onnx.save(example_model(1), tmp_path / "model.textproto", save_as_external_data=True)
    assert not nbviz.diff(example_model(1), nbviz.load(tmp_path)).changes
    assert all(var.summary for var in nbviz.load(tmp_path).parameters)
    onnx.save(MODEL, tmp_path / "model.onnx")
    check(nbviz.load(tmp_path))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_truncated_text_gets_one_short_line(suffix, tmp_path):
    onnx.save(example_model(1), path := tmp_path / f"model{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(nbviz.NbvizError, match="truncated") as caught:
        nbviz.load(path)
    assert len(str(caught.value)) < len(str(path)) + 300


@pytest.mark.parametrize(
    "text",
    [
        "<ir_version: 9> net (" + "seq(" * 200_000,
        "ir_version: 9 graph { " + "node { attribute { g { " * 5000,
        '{"ir_version": 9, "graph": ' + '{"node": [{"attribute": [{"g": ' * 50_000,
    ],
    ids=SUFFIXES,
)
def test_endless_nesting_is_refused(text, tmp_path):
    (tmp_path / "model.txt").write_text(text)
    with pytest.raises(nbviz.NbvizError, match="nested too deeply"):
        nbviz.load(tmp_path / "model.txt")
