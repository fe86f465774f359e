"""An operator's options, under the names that the schema gives them."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from nbviz.formats.files.conventions import shortest_float32
from nbviz.formats.tflite.generated import generated, names_of, read_as

Spend = Callable[[int], None]
"""Is told of each length that is read, and refuses a file that repeats itself without end."""

_LONGEST_LIST = 64
_NOT_A_FIELD = re.compile(r"_|Init$|GetRootAs|.*(HasIdentifier|Length|IsNone|AsNumpy)$")
DTYPES = {number: name.lower() for number, name in names_of("TensorType").items()} | {
    19: "int2",
    20: "uint4",
    21: "float8_e4m3fn",
    22: "float8_e5m2",
}
_TYPE_FIELDS = """idx_out_type in_data_type key_dtype out_data_type out_type output_type
    quantized_bias_type value_dtype"""
_ENUMS = {
    "algorithm": "RngAlgorithm",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "fused_activation_function": "ActivationFunctionType",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "reduce_function": "ReduceWindowFunction",
    "type": "LSHProjectionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}


def builtin_options(operator: Any, spend: Spend) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        kind = getattr(operator, f"{union}Type")()
        if kind and kind in (names := names_of(union)) and (table := getattr(operator, union)()):
            holder = read_as(names[kind], table)
            for name, accessor in _fields(names[kind]).items():
                value = getattr(holder, accessor)()
                spend(len(value) if isinstance(value, bytes | np.ndarray) else 0)
                if isinstance(value, np.ndarray) and value.dtype == np.uint8:
                    found |= _flexbuffer(name, value.tobytes())
                elif isinstance(value, np.ndarray) or not accessor.endswith("AsNumpy"):
                    found[name] = _plain(name, value)
    # Zero, which reads as float32, means that it is not set.
    if found.get("quantized_bias_type") == "float32":
        del found["quantized_bias_type"]
    return {name: value for name, value in found.items() if value is not None}


def custom_options(operator: Any, spend: Spend) -> dict[str, Any]:
    spend(operator.CustomOptionsLength())
    if operator.CustomOptionsLength():
        return _flexbuffer("custom_options", operator.CustomOptionsAsNumpy().tobytes())
    size = operator.LargeCustomOptionsSize()
    return {"custom_options": f"{size:,} bytes"} if size else {}


@cache
def _fields(table_name: str) -> dict[str, str]:
    members = vars(generated(table_name))
    return {
        re.sub("(?<=.)(?=[A-Z])", "_", name).lower(): (
            f"{name}AsNumpy" if f"{name}AsNumpy" in members else name
        )
        for name in members
        if not _NOT_A_FIELD.match(name)
    }


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_plain("", member) for member in value.tolist()]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return shortest_float32(value)
    if name in _ENUMS:
        return names_of(_ENUMS[name]).get(value, value)
    return DTYPES.get(value, value) if name in _TYPE_FIELDS.split() else value


def _flexbuffer(name: str, data: bytes) -> dict[str, Any]:
    """The entries of a map. A custom op is free to keep any other bytes there."""
    with suppress(Exception):  # The library has no error of its own for what is not a flexbuffer.
        entries = flexbuffers.GetRoot(data).AsMap
        if len(entries) <= _LONGEST_LIST:
            pairs = zip(entries.Keys, entries.Values, strict=True)
            return {key.AsKey: _flat(value) for key, value in pairs}
    return {name: _described(data)}


def _flat(value: Any, depth: int = 0) -> Any:
    if value.IsVector or value.IsTypedVector or value.IsFixedTypedVector:
        if value.IsMap or depth:
            return "…"
        kind = "Vector" if value.IsVector else "TypedVector"
        members = (
            value.AsFixedTypedVector if value.IsFixedTypedVector else getattr(value, f"As{kind}")
        )
        count = len(members)
        return f"{count:,} items" if count > _LONGEST_LIST else [_flat(m, 1) for m in members]
    if value.IsBlob or (value.IsString and len(value.AsStringBytes) > 4 * _LONGEST_LIST):
        return _described(bytes(value.AsBlob if value.IsBlob else value.AsStringBytes))
    return value.Value


def _described(data: bytes) -> str:
    return f"{len(data):,} bytes, CRC {zlib.crc32(data):08x}"
