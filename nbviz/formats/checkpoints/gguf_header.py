"""The header of a GGUF file.

`gguf.GGUFReader` maps the file, makes two arrays for each word of the vocabulary, which takes
seconds, and trusts every count in it. So only the dequantisation is the package's.
"""

from __future__ import annotations

import io
import struct
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from nbviz.formats.checkpoints.weights import MOST_AXES, checked_shape
from nbviz.formats.files.damage import TOO_DEEP, damaged
from nbviz.formats.files.unchanged import FileError
from nbviz.tensors.source import Index

MOST_ITEMS = 4_000_000
"""Of texts and entries. The largest vocabularies, with their merges, have about a million."""
MOST_LISTED = 256
"""A longer array, such as a vocabulary, is only counted."""
LONGEST_TEXT = 2**16
MOST_NESTING = 8
_ENTRY_COST = 20
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_TEXT, _ARRAY = 8, 9
_TRUNCATED = "it is truncated within its header"


class Entry(NamedTuple):
    name: str
    shape: Index
    """Slowest axis first, as numpy has it. The file lists them the other way round."""
    type: int
    offset: int


@dataclass
class Header:
    version: int
    byte_order: str
    metadata: dict[str, Any]
    entries: list[Entry]
    body: int
    """Where the tensors' offsets count from."""


def read_header(stream: IO[bytes], size: int) -> Header:
    return _Parser(stream, size).header()


class _Parser:
    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._size, self._order, self._items = stream, size, "<", 0

    def header(self) -> Header:
        mark = self._bytes(8)[4:]
        self._order = "<" if mark[:2] != b"\0\0" else ">"
        (version,) = struct.unpack(f"{self._order}I", mark)
        if version not in (2, 3):
            raise FileError(f"it is GGUF version {version}, and only 2 and 3 are read")
        tensors, keys = self._number("Q"), self._number("Q")
        self._count((tensors + keys) * _ENTRY_COST)
        metadata = {self._text(): self._value(self._number("I"), 0) for _ in range(keys)}
        entries = [self._entry() for _ in range(tensors)]
        alignment = metadata.get("general.alignment", 32)
        if type(alignment) is not int or alignment <= 0:
            raise damaged("its alignment is no positive number")
        end = self._stream.tell()
        return Header(version, self._order, metadata, entries, end + -end % alignment)

    def _entry(self) -> Entry:
        name, rank = self._text(), self._number("I")
        sizes = [self._number("Q") for _ in range(min(rank, MOST_AXES + 1))]
        shape = checked_shape(sizes[::-1], repr(name))
        return Entry(name, shape, self._number("I"), self._number("Q"))

    def _value(self, kind: int, depth: int) -> Any:
        if kind == _TEXT:
            return self._text()
        if kind == _ARRAY:
            return self._array(depth)
        if kind not in _NUMBERS:
            raise damaged(f"its metadata has a value of the unknown type {kind}")
        number = self._number(_NUMBERS[kind])
        return float(f"{number:.7g}") if _NUMBERS[kind] == "f" else number

    def _array(self, depth: int) -> Any:
        kind, length = self._number("I"), self._number("Q")
        if depth > MOST_NESTING:
            raise FileError(TOO_DEEP)
        if length > MOST_LISTED and kind in _NUMBERS:
            self._skip(length * struct.calcsize(_NUMBERS[kind]))
            return f"{length:,} numbers"
        self._count(length)
        if length <= MOST_LISTED or kind != _TEXT:
            return [self._value(kind, depth + 1) for _ in range(length)]
        read, seek, size = self._stream.read, self._stream.seek, self._size
        unpack = struct.Struct(f"{self._order}Q").unpack
        try:
            for _ in range(length):
                seek(min(unpack(read(8))[0], size), io.SEEK_CUR)
        except struct.error as error:
            raise FileError(_TRUNCATED) from error
        return f"{length:,} texts"

    def _text(self) -> str:
        length = self._number("Q")
        text = self._bytes(min(length, LONGEST_TEXT)).decode(errors="replace")
        if length <= LONGEST_TEXT:
            return text
        self._skip(length - LONGEST_TEXT)
        return f"{text}…"

    def _number(self, code: str) -> Any:
        return struct.unpack(self._order + code, self._bytes(struct.calcsize(code)))[0]

    def _bytes(self, length: int) -> bytes:
        if len(data := self._stream.read(length)) < length:
            raise FileError(_TRUNCATED)
        return data

    def _skip(self, length: int) -> None:
        if self._stream.seek(min(length, self._size), io.SEEK_CUR) > self._size:
            raise FileError(_TRUNCATED)

    def _count(self, items: int) -> None:
        self._items += items
        if self._items > MOST_ITEMS:
            raise damaged("its header claims more entries than any model has")
