"""HDF5 keeps strings in heaps, and trusts them. Damage there costs it gigabytes, or for ever."""

from __future__ import annotations

import re
import struct
from io import BufferedReader
from typing import Any

from nbviz.formats.files.stored import FileError

DAMAGED = "it is truncated or damaged"
_MARK = b"GCOL\x01"
_OBJECT = struct.Struct("<H6xQ")
_LONG_STRING = re.compile(rb"(?=(...[\4-\xff])(.{5}\0\0\0)(?!\0\0)..\0\0)", re.DOTALL)
"""A length of 64 MiB or more, the address of a heap, and a number in that heap."""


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
            before = min(start, _OBJECT.size)  # A header may be read in two parts.
            self._check_lengths(self._at(start - before, before + count))
        self.seek(start + count)
        return count

    def _at(self, offset: int, length: int) -> bytes:
        self.seek(offset)
        return self.read(min(length, self._size))

    def _check_lengths(self, data: bytes) -> None:
        for found in _LONG_STRING.findall(data):
            length, address = (int.from_bytes(part, "little") for part in found)
            if 0 < address < self._size < length and self._at(address, len(_MARK)) == _MARK:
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
