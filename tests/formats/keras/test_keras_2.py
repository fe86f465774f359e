"""Files that Keras 2 wrote."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import nbviz
from nbviz.analysis.cost import op_cost

CONVERTED = Path(__file__).parents[1] / "converted"


def stored(program):
    return [var for var in program.blocks[0].vars.values() if var.role in ("parameter", "buffer")]


def weights_by_layer(program):
    found = {op.name: [v.read().tolist() for v in op.input_vars if v.read] for op in program.ops}
    return {name: sorted(weights, key=str) for name, weights in found.items() if weights}


def check_sample(program):
    expected = json.loads((CONVERTED / "keras2.expected").read_text())
    assert weights_by_layer(program) == {k: sorted(v, key=str) for k, v in expected.items()}


@pytest.mark.parametrize("name", ["pretrainedResnet.h5", "str_ww_ref_model.h5"])
def test_published_models_are_what_h5py_reads(corpus, name):
    path = corpus.parent / "keras" / name
    expected = json.loads((corpus.parent / "expected.json").read_text())["keras"][name]
    program = nbviz.load(path)
    assert program.format == f"Keras {expected['keras']}"
    assert len(program.ops) + len(program.feeds) == expected["layers with the input"]
    assert sum(var.size for var in stored(program)) == expected["stored weights"]
    with h5py.File(path) as file:
        for var in stored(program):
            layer, weight = var.name.split(".")
            np.testing.assert_array_equal(
                var.read(), file[f"model_weights/{layer}/{layer}/{weight}:0"]
            )
            assert (var.role == "buffer") == weight.startswith("moving")


def test_the_resnet_has_the_shapes_of_its_tflite_twin(corpus):
    ours = nbviz.load(corpus.parent / "keras/pretrainedResnet.h5")
    twin = nbviz.load(corpus.parent / "tflite/pretrainedResnet.tflite")
    for op in twin.ops[:-1]:
        assert ours.var(op.scope[0]).shape == ("batch", *op.output_vars[0].shape[1:])
    assert {op_cost(op).flops for op in ours.ops} <= {None, 0}  # The batch is not known.


@pytest.mark.parametrize("name", ["keras2.h5", "keras2.keras"])
def test_nested_models_and_shared_layers(name):
    program = nbviz.load(CONVERTED / name)
    check_sample(program)
    assert [(var.name, var.shape, var.dtype) for var in program.feeds] == [
        ("a", ("batch", 4), "float32"),
        ("b", ("batch", 5), "int32"),
    ]
    scopes = [".".join(op.scope) for op in program.ops]
    assert (
        scopes.count("shared") == scopes.count("tower.inner.up") == scopes.count("tower.norm") == 2
    )
    assert program.scope_types["tower", "inner"] == "Sequential"
    joined = next(op for op in program.ops if op.name == "join").input_vars
    assert [var.producer.name for var in joined] == ["norm", "norm", "left", "right"]
    sources = [var.producer.input_vars[0].producer.input_vars[0].producer for var in joined[:2]]
    assert [op.input_vars[0].name for op in sources] == ["a", "read"]
    assert [op.type for op in program.ops[-3:]] == ["multiply", "relu", "Dense"]
    assert (program.ops[-3].attrs["y"], program.ops[-2].output_vars[0].shape) == (2, ("batch", 17))
    assert program.var("tower.norm.moving_mean").role == "buffer"
    assert (
        sum(var.size for var in program.parameters) == 20 + 30 + 12 + 15 + 10 + 28 + 118 + 112 + 18
    )


def test_the_two_layouts_do_not_differ():
    legacy, zipped = (nbviz.load(CONVERTED / name) for name in ("keras2.h5", "keras2.keras"))
    assert [var.name for var in stored(legacy)] == [var.name for var in stored(zipped)]
    assert {"attend.query.kernel", "read.backward.recurrent_kernel"} < legacy.blocks[0].vars.keys()
    assert not nbviz.diff(legacy, zipped).changes


def test_the_layout_of_keras_2_13_on_windows(tmp_path):
    """Its groups have backslashes in their names, and are numbered 0, 2, 4."""
    with zipfile.ZipFile(CONVERTED / "keras2.keras") as archive:
        archive.extractall(tmp_path)
    with h5py.File(tmp_path / "model.weights.h5", "r+") as file:
        for name in list(file["layers"]):
            kind, _, number = name.rpartition("_")
            new = f"{kind}_{2 * int(number)}" if number.isdigit() else name
            file.move(f"layers/{name}", f"_layer_checkpoint_dependencies\\{new}")
    check_sample(nbviz.load(tmp_path / "config.json"))


def test_weights_alone_are_a_tree():
    program = nbviz.load(CONVERTED / "keras2_weights.h5")
    whole = nbviz.load(CONVERTED / "keras2.h5")
    assert "only weights" in program.notes[0]
    assert sorted(var.size for var in program.parameters) == sorted(
        v.size for v in whole.parameters
    )
    np.testing.assert_array_equal(
        program.var("head.kernel").read(), whole.var("head.kernel").read()
    )


def test_a_config_alone_draws_and_says_that_it_has_no_weights(tmp_path):
    with h5py.File(CONVERTED / "keras2.h5") as file:
        config = dict(reversed(json.loads(file.attrs["model_config"]).items()))
    (tmp_path / "model.json").write_text(json.dumps(config), "utf-8-sig")
    program = nbviz.load(tmp_path / "model.json")
    assert len(program.ops) == len(nbviz.load(CONVERTED / "keras2.h5").ops)
    assert program.notes == ["No weights are shown or counted: the file holds only the config."]


def test_a_folder_whose_weights_were_not_downloaded_draws(tmp_path):
    with zipfile.ZipFile(CONVERTED / "keras2.keras") as archive:
        archive.extractall(tmp_path)
    check_sample(nbviz.load(tmp_path))
    (tmp_path / "model.weights.h5").write_text("version https://git-lfs.github.com/spec/v1\n")
    program = nbviz.load(tmp_path)
    assert len(program.ops) == 15 and "git lfs pull" in program.notes[0]


def test_no_framework_is_imported():
    code = (
        "import sys, nbviz; [nbviz.load(path) for path in sys.argv[1:]];"
        "assert not {'keras', 'jax', 'torch', 'onnx', 'ai_edge_litert'} & {*sys.modules}"
    )
    files = [CONVERTED / "keras2.keras", CONVERTED / "sparse.tflite"]
    subprocess.run([sys.executable, "-c", code, *files], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["keras2.h5", "keras2.keras"])
def test_it_conforms(name):
    nbviz.check_format(CONVERTED / name)
