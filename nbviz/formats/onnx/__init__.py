"""ONNX models, from a file or a `ModelProto`."""

import re

from nbviz.deferred import deferred
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.format import Format, Framework

_IR_VERSION = re.compile(rb"\x08[\x01-\x7f]")
"""The field that protobuf writes first."""

_BLANKS = r"(?:\s|#.*)*+"
_ONLY_COMMENTS = re.compile(_BLANKS)
SYNTAX_START = re.compile(_BLANKS + r"<\s*(ir_version|opset_import|producer_name|domain)\s*:")
_TEXT_START = re.compile(
    _BLANKS + r"(ir_version\s*:|opset_import\s*:?\s*\{)"
    # JSON has protobuf's order of fields, or is sorted.
    r'|\s*\{(?s:.*)"(ir_version|irVersion|opset_import|opsetImport)"\s*:'
    r'|\s*\{(?s:.*)"graph"\s*:\s*\{\s*"(node|initializer|input)"\s*:\s*\['
)


def _is_text(file: StoredFile) -> bool:
    head = file.head_text
    if head and _ONLY_COMMENTS.fullmatch(head):
        return TEXT.owns_name(file.path)
    return bool(SYNTAX_START.match(head) or _TEXT_START.match(head))


FORMAT = Format(
    "ONNX model",
    sniff=lambda file: bool(_IR_VERSION.match(file.head)),
    read=deferred("nbviz.formats.onnx.reader:read_file"),
    suffixes=(".onnx",),
)
TEXT = Format(
    "ONNX text",
    sniff=_is_text,
    read=deferred("nbviz.formats.onnx.text:read_file"),
    suffixes=(".onnxtxt", ".onnxtext", ".onnxjson", ".textproto"),
    shared_suffixes=(".json", ".pbtxt", ".prototxt", ".txtpb"),
    priority=lambda _: -1,
)
FRAMEWORK = Framework("onnx", "nbviz.formats.onnx.reader")
