"""Formats that are only named."""

import shutil
from pathlib import Path

import onnx
import pytest

import nbviz
from nbviz.example import example_model

CONVERTED = Path(__file__).parent / "converted"
STARTS = {
    "model.mlmodel": (b"\x08\x04\x12\x9b\x01\n\x1a\n\x05image\x1a\x11", "Core ML"),
    "model.xml": (b'<?xml version="1.0"?>\n<net name="Model0" version="11">', "OpenVINO"),
    "model.engine": (b"ftrt\0\0\0\0\xe8\0\0\0", "TensorRT"),
    "yolo.engine": (b'\x08\x07\0\0{"description": "Ultralytics YOLO', "TensorRT"),
    "saved_model.pb": ((CONVERTED / "saved_model.head").read_bytes(), "TensorFlow.*tf2onnx"),
    "frozen.pb": ((CONVERTED / "frozen.pb").read_bytes(), "TensorFlow"),
    "frozen.pbtxt": ((CONVERTED / "frozen.pbtxt").read_bytes(), "TensorFlow"),
}


@pytest.mark.parametrize("name", STARTS)
def test_a_file_is_named_by_its_content(name, tmp_path):
    start, line = STARTS[name]
    for path in (tmp_path / name, tmp_path / "renamed.onnx"):
        path.write_bytes(start)
        with pytest.raises(nbviz.NbvizError, match=f"it is an? {line}"):
            nbviz.load(path)


def test_onnxruntime_s_own_format(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    runtime.InferenceSession(example_model(1).SerializeToString(), options)
    for path in (tmp_path / "model.ort", tmp_path):
        with pytest.raises(nbviz.NbvizError, match=r"\.ort model.*open the \.onnx file"):
            nbviz.load(path)
    onnx.save(example_model(1), tmp_path / "model.onnx")
    assert nbviz.load(tmp_path).name == "model.onnx"


def test_a_folder_is_named(tmp_path):
    (tmp_path / "net.mlpackage").mkdir()
    with pytest.raises(nbviz.NbvizError, match="Core ML"):
        nbviz.load(tmp_path / "net.mlpackage")
    (tmp_path / "saved").mkdir()
    shutil.copy(CONVERTED / "saved_model.head", tmp_path / "saved/saved_model.pb")
    with pytest.raises(nbviz.NbvizError, match="TensorFlow"):
        nbviz.load(tmp_path / "saved")


def test_an_onnx_model_named_as_tensorflow_s_is_read(tmp_path):
    onnx.save(example_model(1), tmp_path / "model.pb")
    assert nbviz.load(tmp_path / "model.pb").ops
