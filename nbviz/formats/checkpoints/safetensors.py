"""`.safetensors`. Read here, since the format's library maps the file and lacks float8 in numpy."""

from __future__ import annotations

import math
from typing import Any

import orjson

from nbviz.formats.checkpoints.checkpoint import Checkpoint, Weight
from nbviz.formats.checkpoints.names import natural
from nbviz.formats.checkpoints.weights import checked_shape, is_size, without_values
from nbviz.formats.files.unchanged import FileError, UnchangedFile
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.stored import StoredArray

_MAX_HEADER = 100_000_000  # The format's own limit.
_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def read_safetensors(file: UnchangedFile) -> Checkpoint:
    header_size = int.from_bytes(file.read(0, 8).data, "little")
    if header_size > min(_MAX_HEADER, file.size - 8):
        raise FileError("its header is truncated or too large")
    try:
        header = orjson.loads(file.read(8, header_size).data)
    except orjson.JSONDecodeError as error:
        raise FileError("it has a damaged header") from error
    metadata = header.pop("__metadata__", None)
    body = 8 + header_size
    content = {
        name: _weight(name, header[name], file, body) for name in sorted(header, key=natural)
    }
    if sum(stop - start for start, stop in map(_place, header.values())) > file.size - body:
        raise FileError("it is damaged: its tensors overlap")
    # Nearly every file has `{"format": "pt"}`, which says nothing of the model.
    is_telling = isinstance(metadata, dict) and metadata.keys() - {"format"}
    settings = {"metadata": metadata} if is_telling else {}
    return Checkpoint("safetensors", content, settings, is_ordered=False)


def _place(entry: dict[str, Any]) -> list[int]:
    return list(entry["data_offsets"])


def _weight(name: str, entry: object, file: UnchangedFile, body: int) -> Weight:
    match entry:
        case {"dtype": str(kind), "shape": [*sizes], "data_offsets": [start, stop]}:
            shape = checked_shape(sizes, repr(name))
        case _:
            raise FileError("its header does not describe tensors")
    if not (is_size(start) and is_size(stop) and start <= stop):
        raise FileError(f"it is damaged: {name!r} has an impossible place")
    if stop > file.size - body:
        raise FileError(f"it is truncated at {name!r}")
    if kind not in _DTYPES:
        return without_values("packed and unknown dtypes are not read", kind, shape, stop - start)
    dtype = dtype_named(_DTYPES[kind])
    if math.prod(shape) * dtype.itemsize != stop - start:
        raise FileError(f"the shape of {name!r} does not match its bytes")
    return StoredArray(file.read, body + start, shape, dtype)
