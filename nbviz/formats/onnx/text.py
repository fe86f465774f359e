"""ONNX models that are saved as text: ONNX's own syntax, protobuf's, or JSON."""

from __future__ import annotations

import json
import re
from itertools import accumulate

from google.protobuf import json_format, text_format
from onnx import ModelProto, parser

from nbviz.errors import NbvizError
from nbviz.formats.files.damage import TOO_DEEP, check_texts, diagnosed_by
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.onnx import SYNTAX_START, skeleton
from nbviz.formats.onnx.reader import read_skeleton
from nbviz.ir import Program

LARGEST = 2**30
MAX_DEPTH = 100
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|#.*|([(\[{])|([)\]}])')


def read_file(file: StoredFile) -> Program:
    if file.size > LARGEST:
        raise NbvizError(f"it has over {LARGEST:,} bytes of text; save it as .onnx")
    data = file.read(0, file.size).tobytes()
    try:
        model = _parse(data.decode(json.detect_encoding(data)))
    except RecursionError:
        raise NbvizError(TOO_DEEP) from None
    except (json_format.Error, parser.ParseError, text_format.Error, *_NATIVE_ERRORS) as error:
        if isinstance(error.__cause__, RecursionError):
            raise NbvizError(TOO_DEEP) from None
        raise NbvizError(f"it is truncated or is not valid ONNX text: {_cause(error)}") from None
    if not model.HasField("graph") or (model.ir_version >= 3 and not model.opset_import):
        raise NbvizError("it is truncated, or not an ONNX model: it has no graph or no opset")
    parsed = skeleton.from_model(model)
    parsed.file = file
    with diagnosed_by(check_texts, model):
        program = read_skeleton(parsed, file.name)
        program.validate()
    return program


_NATIVE_ERRORS = (IndexError, OverflowError, RuntimeError, ValueError)
"""What the parser in C++ raises for a number that it cannot convert."""


def _parse(text: str) -> ModelProto:
    if SYNTAX_START.match(text):
        # The parser recurses in C++, where running out of stack kills the process.
        steps = (bool(opening) - bool(closing) for opening, closing in _BRACKET.findall(text))
        if max(accumulate(steps), default=0) > MAX_DEPTH:
            raise NbvizError(TOO_DEEP)
        return parser.parse_model(text)
    if text.lstrip().startswith("{"):
        return json_format.Parse(text, ModelProto())
    return text_format.Parse(text, ModelProto())


def _cause(error: Exception) -> str:
    first = error.args[0] if error.args else error
    message = " ".join(
        (first.decode(errors="replace") if isinstance(first, bytes) else str(error)).split()
    )
    return message if len(message) <= 200 else f"{message[:100]} … {message[-100:]}"
