"""A layer's config as an op's attributes."""

from __future__ import annotations

import zlib
from typing import Any

from nbviz.formats.files.documents import text
from nbviz.formats.keras.config import Layer, Ref
from nbviz.privacy import without_folder

_MOST_ITEMS = 64
_DEEPEST = 6
_NOT_SETTINGS = frozenset({"batch_input_shape", "dtype", "name", "node_def", "trainable"})
_COMPUTE_TYPES = {"mixed_float16": "float16", "mixed_bfloat16": "bfloat16"}


def op_type(layer: Layer) -> str:
    """Keras 2 wraps every function of TensorFlow in one of a few classes."""
    match layer.type, layer.config:
        case "TFOpLambda" | "SlicingOpLambda", {"function": str(function)}:
            return text(function.rpartition(".")[2]) or layer.type
        case "TensorFlowOpLayer", {"node_def": {"op": str(name)}}:
            return text(name) or layer.type
    return layer.type


def policy(layer: Layer) -> str:
    """Such as `float32`, `mixed_float16` or `int8_from_float32`."""
    match layer.config.get("dtype"):
        case {"config": {"mode": str(mode), "source_name": str(source)}}:
            return text(f"{mode}_from_{source}")
        case str(name) | {"config": {"name": str(name)}}:
            return text(name)
    return "float32"


def compute_dtype(layer: Layer) -> str:
    name = policy(layer).rpartition("_from_")[2]
    return _COMPUTE_TYPES.get(name, name)


def attributes(layer: Layer) -> dict[str, Any]:
    found = {} if policy(layer) == "float32" else {"dtype": policy(layer)}
    return found | _settings(layer.config, 0)


def plain(name: str, value: Any, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        return "…"
    match value:
        case {"class_name": "__lambda__", "config": {"code": str(code)}}:
            return _code(code)
        case [str(code), _, _] if name in ("function", "output_shape") and len(code) > 40:
            return _code(code)
        case {"class_name": "__slice__", "config": dict(bounds)}:
            parts = [
                str(plain("", bounds.get(key), depth + 1)) for key in ("start", "stop", "step")
            ]
            return ":".join("" if part == "None" else part for part in parts).removesuffix(":")
        case {"class_name": "__ellipsis__"}:
            return "..."
        case {"class_name": "__tuple__", "items": members} | {
            "class_name": "__tuple__",
            "config": {"value": members},
        }:
            return plain(name, members, depth + 1)
        case {"class_name": "function", "config": str(function)}:
            return text(function)
        case {"class_name": str(kind), "config": dict(config)}:
            return {"class": text(kind), **_settings(config, depth + 1)}
        case dict():
            return _settings(value, depth + 1)
        case list():
            members = [plain("", member, depth + 1) for member in value[:_MOST_ITEMS]]
            rest = value[_MOST_ITEMS:]
            return [*members, f"… {len(rest):,} more, {_checksum(str(rest))}"] if rest else members
        case str():
            return without_folder(name, text(value))
        case Ref():
            return "Tensor"
        case int() if abs(value) >= 2**63:
            return str(value)
    return value


def _settings(config: dict[str, Any], depth: int) -> dict[str, Any]:
    """How the weights began says nothing of the model that was saved."""
    return {
        text(name): plain(name, value, depth)
        for name, value in config.items()
        if value is not None and name not in _NOT_SETTINGS and not name.endswith("_initializer")
    }


def _code(encoded: str) -> str:
    """It is never unmarshalled, and it holds the path of its author's file."""
    return f"Python bytecode, {_checksum(encoded)}"


def _checksum(content: str) -> str:
    return f"CRC {zlib.crc32(content.encode(errors='replace')):08x}"
