"""A zip archive whose members are read in place, and never unpacked to an absurd size."""

from __future__ import annotations

import io
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.formats.files.unchanged import FileError, UnchangedFile

ReadBytes = Callable[[int, int], NDArray[np.uint8]]
"""From an offset and a length to those bytes."""

MOST_UNPACKED = 2**30
MOST_GROWTH = 100
"""An archive may unpack to `MOST_UNPACKED` bytes, or to this many times its own size."""
LARGEST_DOCUMENT = 2**28
_HEAD = 2**16
"""So much of a compressed member can be read without unpacking the rest."""
_NO_LIST = "it is truncated or damaged, and has no list of its files"
_LOCAL_HEADER = struct.Struct("<4s22xHH")


@dataclass(frozen=True)
class Member:
    """A file within an archive, which may be an archive itself."""

    name: str
    size: int
    read: ReadBytes

    def open(self) -> io.BufferedReader:
        """A stream in which seeking costs nothing."""
        return io.BufferedReader(_Stream(self.read, self.size), _HEAD)


class _Inflated(threading.local):
    name: str | None = None
    data = b""


class Archive:
    """It holds no open file. Its errors are `FileError`s that follow "cannot read NAME: "."""

    def __init__(self, file: UnchangedFile | Member) -> None:
        self.file = file
        try:
            with file.open() as stream, zipfile.ZipFile(stream) as listing:
                members = listing.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise FileError(_NO_LIST) from error
        # What is left of a truncated archive may end with the list of an archive within it.
        if min((member.header_offset for member in members), default=0) > 0:
            raise FileError(_NO_LIST)
        self._members = {member.filename: member for member in members}
        self.sizes = {name: member.file_size for name, member in self._members.items()}
        """The unpacked size of each member, in the archive's order."""
        total = sum(self.sizes.values())
        if total > max(MOST_UNPACKED, MOST_GROWTH * file.size):
            raise FileError(f"its {file.size:,} bytes would unpack to {total:,}, which is absurd")
        self._starts: dict[str, int] = {}
        self._inflated = _Inflated()

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def read(self, name: str, limit: int = LARGEST_DOCUMENT) -> bytes:
        """The whole of a member that is to be parsed, such as a JSON document."""
        size = self._entry(name).file_size
        if size > limit:
            raise FileError(f"its {name!r} has {size:,} bytes, and at most {limit:,} are read")
        return self._read(name, 0, size).tobytes()

    def reader(self, name: str) -> ReadBytes:
        """Reads parts of a member later, as a `StoredArray` does."""
        self._entry(name)
        return partial(self._read, name)

    def member(self, name: str) -> Member:
        return Member(name, self._entry(name).file_size, self.reader(name))

    def open(self, name: str) -> io.BufferedReader:
        return self.member(name).open()

    def _entry(self, name: str) -> zipfile.ZipInfo:
        if name not in self._members:
            raise FileError(f"it is damaged: it has no {name!r}")
        member = self._members[name]
        is_encrypted = member.flag_bits & 1
        if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FileError(f"its {name!r} is encrypted or oddly compressed; unpack it first")
        return member

    def _read(self, name: str, offset: int, length: int) -> NDArray[np.uint8]:
        member = self._members[name]
        if not 0 <= offset <= offset + length <= member.file_size:
            raise self._damaged(name)
        if member.compress_type == zipfile.ZIP_STORED:
            return self._bytes(name, self._start(member) + offset, length)
        if offset + length <= _HEAD < member.file_size:
            return np.frombuffer(self._inflate(member, _HEAD), np.uint8, length, offset)
        # Weights are read one after another, so only the last is kept.
        last = self._inflated
        if last.name != name:
            last.name, last.data = name, self._inflate(member, member.file_size)
        return np.frombuffer(last.data, np.uint8, length, offset)

    def _start(self, member: zipfile.ZipInfo) -> int:
        """Only a member's own header tells how much padding comes before its data."""
        name = member.filename
        if name not in self._starts:
            header = self._bytes(name, member.header_offset, _LOCAL_HEADER.size)
            mark, *lengths = _LOCAL_HEADER.unpack(header.data)
            if mark != b"PK\x03\x04":
                raise self._damaged(name)
            self._starts[name] = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
        return self._starts[name]

    def _inflate(self, member: zipfile.ZipInfo, length: int) -> bytes:
        is_whole = length == member.file_size
        needed = member.compress_size if is_whole else min(member.compress_size, 2 * length)
        packed = self._bytes(member.filename, self._start(member), needed)
        try:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed.data, length + is_whole)
        except zlib.error as error:
            raise self._damaged(member.filename) from error
        if len(data) != length or (is_whole and zlib.crc32(data) != member.CRC):
            raise self._damaged(member.filename)
        return data

    def _bytes(self, name: str, offset: int, length: int) -> NDArray[np.uint8]:
        if not 0 <= offset <= self.file.size - length:
            raise self._damaged(name)
        return self.file.read(offset, length)

    def _damaged(self, name: str) -> FileError:
        return FileError(f"{name!r} in {self.file.name} is damaged")


class _Stream(io.RawIOBase):
    def __init__(self, read: ReadBytes, size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = max(0, min(len(buffer), self._size - self._position))
        if length:
            buffer[:length] = self._read(self._position, length).data
        self._position += length
        return length
