"""`.npy` and `.npz` files. Pickles are never loaded."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from nbviz.formats.files.archive import Archive, Member
from nbviz.formats.files.unchanged import FileError, UnchangedFile
from nbviz.tensors.errors import TensorFileError
from nbviz.tensors.source import Index, Info, Source
from nbviz.tensors.stored import StoredArray

_PICKLED = "holds pickled objects, which are never loaded"


def read_arrays(file: UnchangedFile) -> object:
    """The array in a `.npy` file, or a dict of those in an `.npz` file."""
    if file.read(0, 1)[0] != ord("P"):
        if not isinstance(array := _array(file, "it"), StoredArray):
            raise FileError(f"it {_PICKLED}")
        return array
    archive = Archive(file)
    names = {name[:-4]: name for name in archive.sizes if name.endswith(".npy")}
    if archive.sizes and not names:
        raise FileError("this zip file holds no arrays")
    return _Arrays(archive, names)


class _Arrays(Mapping[str, object]):
    """A compressed array is unpacked only when it is asked for."""

    def __init__(self, archive: Archive, names: dict[str, str]) -> None:
        self._archive, self._names = archive, names

    def __getitem__(self, key: str) -> object:
        try:
            return _array(self._archive.member(self._names[key]), f"its array {key!r}")
        except FileError as error:
            raise TensorFileError(f"cannot read {self._archive.file.name}: {error}") from error

    def __contains__(self, key: object) -> bool:
        return key in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _array(file: UnchangedFile | Member, subject: str) -> StoredArray | Source:
    with file.open() as stream:
        shape, is_column_major, dtype = _npy_header(stream, file.size, subject)
        start = stream.tell()
    if dtype.hasobject:
        return Source(Info("numpy.ndarray", "object", shape, absent=f"It {_PICKLED}."))
    if is_column_major:
        return StoredArray(file.read, start, shape[::-1], dtype).transposed()
    return StoredArray(file.read, start, shape, dtype)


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
        raise FileError(f"{subject} {fault}") from error
    needed = stream.tell() + math.prod(shape) * dtype.itemsize
    if needed > size and not dtype.hasobject:
        raise FileError(f"{subject} is truncated, after {size:,} of {needed:,} bytes")
    return shape, is_column_major, dtype
