"""`.npy`, `.npz` and `.safetensors` files, known by their content. Pickles are never loaded."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import orjson
from numpy.lib import format as npy

from nbviz.formats.files.unchanged import FileError, UnchangedFile
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.errors import TensorFileError
from nbviz.tensors.source import Index, Info, Source
from nbviz.tensors.stored import StoredArray

_MAX_HEADER = 100_000_000  # The format's own limit.
_SAFETENSORS_DTYPES = {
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
_PICKLE = "it is a pickle, which can run code: load it yourself and pass the tensors"


def open_file(path: Path) -> object:
    """The array in a `.npy` file, or a mapping of those in the other formats."""
    try:
        file = UnchangedFile(path)
    except FileError as error:
        raise TensorFileError(str(error)) from error
    with _reading(file) as stream:
        start = stream.read(64)
        stream.seek(0)
        if not start:
            raise ValueError("it is empty")
        if npy.MAGIC_PREFIX.startswith(start[: len(npy.MAGIC_PREFIX)]):
            return _open_npy(file, stream)
        if start[8:9] == b"{":
            return _open_safetensors(file, stream)
        if start.startswith(b"PK"):
            return _Archive(file)
        if start.startswith(b"version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer: run `git lfs pull`")
        raise ValueError(_PICKLE if start[0] == 0x80 else "it is not .npy, .npz or .safetensors")


@contextmanager
def _reading(file: UnchangedFile) -> Iterator[IO[bytes]]:
    try:
        with file.open() as stream:
            yield stream
    except (ValueError, RuntimeError) as error:  # The second is an encrypted zip file's.
        raise TensorFileError(f"cannot read {file.name}: {error}") from error


def _open_npy(file: UnchangedFile, stream: IO[bytes]) -> StoredArray:
    shape, is_column_major, dtype = _npy_header(stream, file.size, "it")
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded")
    if is_column_major:
        return StoredArray(file.read, stream.tell(), shape[::-1], dtype).transposed()
    return StoredArray(file.read, stream.tell(), shape, dtype)


def _npy_header(stream: IO[bytes], size: int, subject: str) -> tuple[Index, bool, np.dtype[Any]]:
    """The shape, order and dtype of an array that, with its header, has `size` bytes."""
    try:
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, is_column_major, dtype = read_header(stream)
        if not dtype.hasobject:
            np.broadcast_to(np.empty((), dtype), shape)  # Refuses sizes that no array can have.
    except (ArithmeticError, LookupError, SyntaxError, TokenError, TypeError, ValueError) as error:
        fault = "has a damaged header" if stream.read(1) else "is truncated within its header"
        raise ValueError(f"{subject} {fault}") from error
    needed = stream.tell() + math.prod(shape) * dtype.itemsize
    if needed > size and not dtype.hasobject:
        raise ValueError(f"{subject} is truncated, after {size:,} of {needed:,} bytes")
    return shape, is_column_major, dtype


class _Archive(Mapping[str, object]):
    """An `.npz` file. An array is in memory only while it is in use."""

    def __init__(self, file: UnchangedFile) -> None:
        self._file = file
        try:
            self._zip = zipfile.ZipFile(file.path)
        except zipfile.BadZipFile as error:
            raise ValueError("it is truncated or damaged, and has no list of its arrays") from error
        members = self._zip.namelist()
        self._members = {name[:-4]: name for name in members if name.endswith(".npy")}
        if members and not self._members:
            is_pickle = any(name.endswith(".pkl") for name in members)
            raise ValueError(_PICKLE if is_pickle else "this zip file holds no arrays")

    def __getitem__(self, key: str) -> object:
        member = self._zip.getinfo(self._members[key])
        with _reading(self._file):
            try:
                with self._zip.open(member) as stream:
                    return _archived_array(stream, member.file_size, f"its array {key!r}")
            except (EOFError, zipfile.BadZipFile, zlib.error) as error:
                raise ValueError(f"its array {key!r} is damaged") from error

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def _archived_array(stream: IO[bytes], size: int, subject: str) -> object:
    shape, _, dtype = _npy_header(stream, size, subject)
    if dtype.hasobject:
        absent = "It holds pickled objects, which are never loaded."
        return Source(Info("numpy.ndarray", "object", shape, absent=absent))
    stream.seek(0)
    return npy.read_array(stream)


def _open_safetensors(file: UnchangedFile, stream: IO[bytes]) -> dict[str, object]:
    """Read here, because the format's library maps the file and has no float8 in numpy."""
    header_size = int.from_bytes(stream.read(8), "little")
    if header_size > min(_MAX_HEADER, file.size - 8):
        raise ValueError("its header is truncated or too large")
    try:
        header = orjson.loads(stream.read(header_size))
    except orjson.JSONDecodeError as error:
        raise ValueError("it has a damaged header") from error
    header.pop("__metadata__", None)
    return {
        name: _stored_tensor(name, header[name], file, 8 + header_size)
        for name in sorted(header, key=_natural)
    }


def _stored_tensor(name: str, entry: dict[str, Any], file: UnchangedFile, body: int) -> object:
    match entry:
        case {"dtype": str(), "shape": [*sizes], "data_offsets": [start, stop]}:
            shape = tuple(sizes)
        case _:
            raise ValueError("its header does not describe tensors")
    if not all(type(size) is int and size >= 0 for size in (*shape, start, stop)):
        raise ValueError(f"the shape or place of {name!r} is not a list of sizes")
    if not start <= stop <= file.size - body:
        raise ValueError(f"it is truncated at {name!r}")
    if entry["dtype"] not in _SAFETENSORS_DTYPES:
        absent = "Packed and unknown dtypes are not read."
        return Source(Info("safetensors", str(entry["dtype"]), shape, stop - start, absent=absent))
    dtype = dtype_named(_SAFETENSORS_DTYPES[entry["dtype"]])
    if math.prod(shape) * dtype.itemsize != stop - start:
        raise ValueError(f"the shape of {name!r} does not match its bytes")
    np.broadcast_to(0, shape)  # Refuses sizes that no array can have.
    return StoredArray(file.read, body + start, shape, dtype)


def _natural(name: str) -> list[str]:
    """The format keeps no order, so put layer 2 before layer 10."""
    return [part.zfill(12) if part.isdecimal() else part for part in name.split(".")]
