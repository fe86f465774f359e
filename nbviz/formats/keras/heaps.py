"""HDF5 keeps strings in heaps, and trusts them. Damage there costs it gigabytes, or for ever."""

from __future__ import annotations

import re
import struct
from io import BufferedReader
from itertools import accumulate
from typing import Any

from nbviz.formats.files.stored import FileError

DAMAGED = "it is truncated or damaged"
ATTRIBUTE_NAMES = rb"model_config|keras_version|name|(?:layer|weight)_names\d*"
"""Those that are read."""
_MARK = b"GCOL\x01"
_OBJECT = struct.Struct("<H6xQ")
_OVERLAP = 32
"""A header may be read in two parts, with an attribute's name across them."""
_ATTRIBUTE = re.compile(
    rb"([\x01-\x03])\0(.\0.\0.\0)[\0\x01]?(?=(?:%b)\0)" % ATTRIBUTE_NAMES, re.DOTALL
)
"""Its version, and the sizes of its name, type and shape. These follow, and then its data."""
_VARIABLE_LENGTH = 9


class GuardedStream:
    """What h5py reads the structure of a file through."""

    def __init__(self, stream: BufferedReader, size: int) -> None:
        self._stream, self._size = stream, size
        self.read, self.seek, self.tell = stream.read, stream.seek, stream.tell

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        count = self._stream.readinto(buffer)
        head = self._at(start, _OBJECT.size)
        if head.startswith(_MARK):
            _check_heap(self._at(start, int.from_bytes(head[8:], "little")))
        else:
            begin = max(start - _OVERLAP, 0)
            for found in _ATTRIBUTE.finditer(self._at(begin, start + count - begin)):
                self._check_attribute(begin + found.end(), found[1][0], found[2])
        self.seek(start + count)
        return count

    def _at(self, offset: int, length: int) -> bytes:
        self.seek(offset)
        return self.read(min(length, self._size))

    def _check_attribute(self, start: int, version: int, sizes: bytes) -> None:
        """Each of its strings is a length and a place in a heap. HDF5 first makes room for it."""
        padded = (n + -n % 8 if version == 1 else n for n in struct.unpack("<3H", sizes))
        _, type_at, shape_at, data_at = accumulate(padded, initial=start)
        kind, shape = self._at(type_at, 1), self._at(shape_at, 16).ljust(16, b"\0")
        if kind and kind[0] % 16 == _VARIABLE_LENGTH:
            first_size = shape[8:] if shape[0] == 1 else shape[4:12]
            count = int.from_bytes(first_size, "little") if shape[1] else 1
            is_null = shape[0] == 2 and shape[3] == 2
            data = b"" if is_null else self._at(data_at, 16 * count)
            lengths = (data[at : at + 4] for at in range(0, len(data), 16))
            if any(int.from_bytes(length, "little") > self._size for length in lengths):
                raise FileError(DAMAGED)


def _check_heap(heap: bytes) -> None:
    at = _OBJECT.size
    while at + _OBJECT.size <= len(heap):
        index, size = _OBJECT.unpack_from(heap, at)
        # Object 0 is the free space, and its size counts its header.
        step = _OBJECT.size + size + -size % 8 if index else size
        if not 0 < step <= len(heap) - at:
            raise FileError(DAMAGED)
        at += step
