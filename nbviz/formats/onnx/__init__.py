"""ONNX models, from a file or a `ModelProto`."""

import re

from nbviz.deferred import deferred
from nbviz.formats.format import Format, Framework

_IR_VERSION = re.compile(rb"\x08[\x01-\x7f]")
"""The field that protobuf writes first."""

FORMAT = Format(
    "ONNX model",
    sniff=lambda file: bool(_IR_VERSION.match(file.head)),
    read=deferred("nbviz.formats.onnx.reader:read_file"),
    suffixes=(".onnx",),
)
FRAMEWORK = Framework("onnx", "nbviz.formats.onnx.reader")
