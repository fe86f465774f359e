"""Read parts of a model's files later, and only while they are as they were at loading."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from nbviz.errors import NbvizError
from nbviz.filenames import shown_name

is_withheld: ContextVar[Callable[[Path], bool]] = ContextVar("is_withheld", default=lambda _: False)
"""Tells the files that a server must not read for its client, even when a model names them."""


class FileError(NbvizError):
    """A model file, or a file of its weights, cannot be read."""


class StoredFile:
    """A file as it is now. It is read, not mapped: a mapped file that shrinks kills the process.

    Messages give the file's name without its folder, because they end up in pages.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.name = shown_name(path)
        if is_withheld.get()(self.path):
            raise FileError(f"{self.name} is hidden, so it is not read")
        with self._explained():
            status = self.path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError(f"{self.name} is not a regular file")
        self.size = status.st_size
        self._fingerprint = _fingerprint(status)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._explained(), self.path.open("rb") as stream:
            self._check_unchanged(stream)
            yield stream
            self._check_unchanged(stream)

    def read(self, offset: int, length: int) -> NDArray[np.uint8]:
        data = np.empty(length, np.uint8)
        with self.open() as stream:
            stream.seek(offset)
            if stream.readinto(data) != length:  # type: ignore[attr-defined]
                raise FileError(f"{self.name} is cut short")
        return data

    def sibling(self, name: str) -> StoredFile:
        """The file that this one refers to by `name`, which must lie within its folder."""
        path = self.path.parent / name
        if "\0" not in name and not os.path.isabs(name):
            target = Path(os.path.realpath(path))
            # In a Hugging Face cache, the model and its data are links into one other folder.
            linked_alike = path.is_symlink() and target.parent == self.path.resolve().parent
            climbs = os.pardir in Path(os.path.normpath(name)).parts
            if not climbs and (linked_alike or target.is_relative_to(self.path.parent.resolve())):
                return StoredFile(path)
        raise FileError(f"{shown_name(path)} lies outside the model's folder, so it is not read")

    def _check_unchanged(self, stream: BinaryIO) -> None:
        if _fingerprint(os.fstat(stream.fileno())) != self._fingerprint:
            raise FileError(f"{self.name} has changed since it was loaded; load it again")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise FileError(f"{self.name} is missing") from None
        except OSError as error:
            raise FileError(f"{self.name} cannot be read: {error.strerror}") from error


def _fingerprint(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
