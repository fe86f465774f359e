"""Formats that nbviz does not read. Each gets one line that tells how to get a graph."""

from __future__ import annotations

import re
from typing import Any

from nbviz.formats.files.stored import StoredFile
from nbviz.formats.format import Format

_LENGTH = rb"[\x80-\xff]{0,4}[\0-\x7f]"
_FIRST_MESSAGE = rb"\x12" + _LENGTH + rb"\n" + _LENGTH
"""Field 2, and in it field 1. In an ONNX model, field 2 is the name of its producer."""


def _named(name: str, mark: bytes, way: str, **names: Any) -> Format:
    """`name` has its article. A file is known by the `mark` at its start."""

    def sniff(file: StoredFile) -> bool:
        return bool(re.match(mark, file.head, re.DOTALL))

    refusal = f"it is {name}, which nbviz does not read; {way}"
    return Format(name, sniff, refusal=refusal, **names)


ORT = _named(
    "an ONNX Runtime .ort model",
    rb"....ORTM",
    "open the .onnx file that it was converted from",
    suffixes=(".ort",),
)
TENSORFLOW = _named(
    "a TensorFlow graph or checkpoint",
    rb"\x08\x01" + _FIRST_MESSAGE + rb"(\x12" + _LENGTH + rb"\n|\x22|\n\x0dv\d)"  # A SavedModel
    rb"|\n" + _LENGTH + rb"\n" + _LENGTH + rb"[\w./>:-]{1,300}\x12[\x02-\x40][A-Z_]"  # A GraphDef
    rb"|\n" + _LENGTH + rb"\x12" + _LENGTH + rb"\n" + _LENGTH + rb"\n[\x02-\x40][A-Z_]"  # Its .meta
    rb'|\s*(node\s*\{\s*name: "[^"]*"\s*op:|saved_model_schema_version:|model_checkpoint_path:)'
    rb'|\s*\{\s*"format"\s*:\s*"(graph|layers)-model"',
    "convert it to .tflite with tf.lite.TFLiteConverter, or to .onnx with tf2onnx",
    shared_suffixes=(".pb",),
    filenames=("saved_model.pb", "frozen_inference_graph.pb"),
)
CORE_ML = _named(
    "a Core ML model",
    rb"\x08[\x01-\x1f]\x12" + _LENGTH + rb"(\n|\xa2\x01)" + _LENGTH + rb"\n"
    rb'|\s*\{\s*"fileFormatVersion".*"itemInfoEntries"',
    "open the PyTorch or Keras model that it was converted from, or its ONNX export",
    suffixes=(".mlmodel", ".mlpackage", ".mlmodelc"),
)
OPENVINO = _named(
    "an OpenVINO IR model",
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>)?\s*<net\s",
    "open the ONNX, TFLite or PyTorch model that it was converted from",
    filenames=("openvino_model.xml",),
)
TENSORRT = _named(
    "a TensorRT engine",
    # Ultralytics puts its own metadata first.
    rb'[fp]trt|..\0\0\{"description": "Ultralytics',
    "open the .onnx file that it was built from",
    suffixes=(".engine", ".trt"),
    shared_suffixes=(".plan",),
)

FORMATS = (ORT, TENSORFLOW, CORE_ML, OPENVINO, TENSORRT)
