"""Weights in a `.pdiparams` file, or in one file for each variable."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from functools import partial
from typing import BinaryIO, NamedTuple

from google.protobuf.message import DecodeError

from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.paddle.desc import DTYPES, TensorDesc
from nbviz.ir import Var
from nbviz.tensors import StoredArray
from nbviz.tensors.dtypes import dtype_named

_MAX_LOD_LEVELS = 64
_MAX_DESC_BYTES = 1024


class _Record(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    offset: int
    length: int


def attach_weights(model: StoredFile, stored: list[Var]) -> None:
    """Set `read` on each stored variable, or else `absent`."""
    # Records carry no names: they are in the order of the names.
    stored = sorted(stored, key=lambda var: var.name)
    stem = model.path.stem
    expected = "__params__" if stem == "__model__" else f"{stem}.pdiparams"
    entries = list(model.path.parent.iterdir())
    beside = {entry.name.lower(): entry for entry in entries} | {e.name: e for e in entries}
    combined = [name for name in (expected, expected.lower(), "params") if name in beside]
    if combined and not beside[combined[0]].is_dir():
        _attach(partial(StoredFile, beside[combined[0]]), stored)
    elif any(var.name in beside for var in stored):
        for var in stored:
            _attach(partial(model.sibling, var.name), [var])
    else:
        pickled = f"{stem}.pdparams"
        instead = f", and {pickled} is a pickle, which is never opened" if pickled in beside else ""
        for var in stored:
            var.absent = f"{expected} is missing{instead}"


def _attach(find_file: Callable[[], StoredFile], variables: list[Var]) -> None:
    """All or nothing, since one wrong record means that the others are not theirs either."""
    try:
        file = find_file()
        records = _index(file, variables)
    except FileError as error:
        for var in variables:
            var.absent = str(error)
    else:
        for var, record in zip(variables, records, strict=True):
            var.shape = record.shape
            var.stored = StoredArray(
                file.read, record.offset, record.shape, dtype_named(record.dtype)
            )


def _index(file: StoredFile, variables: list[Var]) -> list[_Record]:
    name = file.name
    records = []
    with file.open() as stream:
        for var in variables:
            try:
                record = _next_record(stream, file.size)
            except (DecodeError, KeyError, ValueError, struct.error):
                raise FileError(
                    f"{name} is truncated, not a Paddle weights file, or from another model"
                ) from None
            if not _fits(var, record):
                raise FileError(
                    f"{name} is from another model: it has {record.dtype} {list(record.shape)}"
                    f" where {var.name} is {var.dtype} {list(var.shape or ())}"
                )
            records.append(record)
        if stream.tell() != file.size:
            raise FileError(f"{name} is from another model: it has more tensors than this one")
    return records


def _fits(var: Var, record: _Record) -> bool:
    declared = var.shape or ()
    return (
        var.dtype == record.dtype
        and len(declared) == len(record.shape)
        and all(dim in (None, size) for dim, size in zip(declared, record.shape, strict=True))
    )


def _next_record(stream: BinaryIO, file_size: int) -> _Record:
    def unpack(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    def skip(length: int) -> None:
        if length > file_size - stream.tell():
            raise ValueError("past the end of the file")
        stream.seek(length, 1)

    version, lod_levels = unpack("<IQ")
    if version or lod_levels > _MAX_LOD_LEVELS:
        raise ValueError("not a record")
    for _ in range(lod_levels):
        skip(*unpack("<Q"))
    version, desc_length = unpack("<II")
    if version or desc_length > _MAX_DESC_BYTES:
        raise ValueError("not a record")
    desc = TensorDesc.FromString(stream.read(desc_length))
    dtype, shape = DTYPES[desc.data_type], tuple(desc.dims)
    if min(shape, default=0) < 0:
        raise ValueError("not a shape")
    record = _Record(dtype, shape, stream.tell(), math.prod(shape) * dtype_named(dtype).itemsize)
    skip(record.length)
    return record
