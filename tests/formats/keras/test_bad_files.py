"""HDF5 files and archives that are damaged, or that point outside themselves."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import nbviz

CONVERTED = Path(__file__).parents[1] / "converted"
KERNEL = "model_weights/head/head/kernel:0"


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copyfile(CONVERTED / "keras2.h5", tmp_path / "model.h5"))


def replace_kernel(path, make):
    with h5py.File(path, "r+") as file:
        del file[KERNEL]
        make(file)
    return nbviz.load(path).var("head.kernel")


@pytest.mark.parametrize("way", ["link", "link behind a soft one", "raw file", "virtual"])
def test_nothing_is_read_from_another_file(way, path):
    secret, raw = path.with_name("secret.h5"), path.with_name("secret.bin")
    with h5py.File(secret, "w") as file:
        file["data"] = np.ones((17, 1), np.float32)
    raw.write_bytes(bytes(68))

    def make(file):
        if way == "raw file":
            file.create_dataset(KERNEL, (17, 1), "f4", external=[(str(raw), 0, 68)])
        elif way == "virtual":
            layout = h5py.VirtualLayout((17, 1), "f4")
            layout[:] = h5py.VirtualSource(str(secret), "data", (17, 1))
            file.create_virtual_dataset(KERNEL, layout)
        else:
            file["out"] = link = h5py.ExternalLink(str(secret), "data")
            file[KERNEL] = link if way == "link" else h5py.SoftLink("/out")

    var = replace_kernel(path, make)
    with h5py.File(path) as file:
        assert file[KERNEL][()].shape == (17, 1)  # h5py itself does follow it.
    assert var.read is None and "another file" in var.absent


def test_a_group_that_holds_itself_is_read_once(path):
    with h5py.File(path, "r+") as file:
        file["model_weights/head/again"] = file["model_weights"]
    assert nbviz.load(path).var("head.kernel").summary is not None


@pytest.mark.parametrize("dtype", ["<f4", ">f8"])
@pytest.mark.parametrize("options", [{}, {"compression": "gzip", "shuffle": True}])
def test_a_repacked_dataset_has_the_same_values(dtype, options, path):
    values = np.arange(17).reshape(17, 1).astype(dtype)
    var = replace_kernel(path, lambda file: file.create_dataset(KERNEL, data=values, **options))
    np.testing.assert_array_equal(var.read(), values)
    assert var.summary.max == 16


def test_an_absurd_dataset_is_not_unpacked(path):
    def make(file):
        return file.create_dataset(KERNEL, (2**20, 2**20), "f4", chunks=(1, 64), compression="gzip")

    assert "never written" in replace_kernel(path, make).absent
    with pytest.raises(nbviz.NbvizError, match="absurd"):
        replace_kernel(path, lambda file: make(file).__setitem__((0, 0), 1))


def test_a_heap_on_which_hdf5_would_loop_is_refused(path):
    data = bytearray(path.read_bytes())
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)
    path.write_bytes(data)
    code = "import nbviz, sys; nbviz.load(sys.argv[1])"
    ended = subprocess.run([sys.executable, "-c", code, path], capture_output=True, timeout=120)
    assert b"it is truncated or damaged" in ended.stderr


@pytest.mark.parametrize("layout", ["earliest", "latest"])
@pytest.mark.parametrize("text", ["x" * 777, ["first", "x" * 777]], ids=["one", "several"])
def test_no_room_is_made_for_a_string_that_is_longer_than_the_file(layout, text, path):
    with h5py.File(path, "w", libver=layout) as file:
        file.attrs["layer_names"] = text
    with pytest.raises(nbviz.NbvizError, match="no Keras weights"):
        nbviz.load(path)
    data = bytearray(path.read_bytes())
    data[
        data.index((777).to_bytes(4, "little") + data.index(b"GCOL").to_bytes(8, "little")) + 3
    ] = 127
    path.write_bytes(data)
    with pytest.raises(nbviz.NbvizError, match="damaged") as caught:
        nbviz.load(path)
    assert caught.value.__cause__.__cause__ is None  # HDF5 did not get to fail by itself.


@pytest.mark.parametrize("name", ["keras2.h5", "keras2.keras"])
def test_a_truncated_file_gets_one_line(name, tmp_path):
    data = (CONVERTED / name).read_bytes()
    for end in (50, 600, len(data) // 2, len(data) - 30):
        (tmp_path / name).write_bytes(data[:end])
        with pytest.raises(nbviz.NbvizError, match="truncated"):
            nbviz.load(tmp_path / name)


def test_an_archive_that_claims_an_absurd_size_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", b" " * 1000)
        archive.getinfo("config.json").file_size = 2**31 - 1
    with pytest.raises(nbviz.NbvizError, match="absurd"):
        nbviz.load(tmp_path / "bomb.keras")


def test_an_hdf5_file_of_other_data_is_named_as_such(tmp_path):
    with h5py.File(tmp_path / "cells.h5", "w") as file:
        file["counts"] = np.ones(3)
    with pytest.raises(nbviz.NbvizError, match="no graph of Keras layers, and no Keras weights"):
        nbviz.load(tmp_path / "cells.h5")


def functional(inner, second_reads=("f", 0)):
    """It calls `inner` twice."""
    calls = [[["x", 0, 0, {}]], [[*second_reads, 0, {}]]]
    layers = [
        {"class_name": "InputLayer", "name": "x", "config": {}},
        {**inner, "name": "f", "inbound_nodes": calls},
    ]
    config = {"layers": layers, "input_layers": [["x", 0, 0]], "output_layers": [["f", 1, 0]]}
    return {"class_name": "Functional", "config": config}


@pytest.mark.parametrize(
    ("depth", "reads", "fault"),
    [
        (25, ("f", 0), "over 1,000 times"),
        (40, ("f", 0), "deep"),
        (1, ("f", 1), "cycle through 'f'"),
    ],
)
def test_models_that_never_end_are_refused(depth, reads, fault, tmp_path, monkeypatch):
    monkeypatch.setattr("nbviz.formats.keras.graph.MAX_CALLS", 1000)
    model = {"class_name": "ReLU", "config": {}}
    for _ in range(depth):
        model = functional(model, reads)
    (tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(nbviz.NbvizError, match=fault):
        nbviz.load(tmp_path / "model.json")
