"""Read parts of a file later, and only while it is as it was."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nbviz.errors import NbvizError
from nbviz.filenames import shown_name


class FileError(NbvizError):
    """A file of a model or of tensors cannot be read."""


class UnchangedFile:
    """A file as it is now. It is read, not mapped: a mapped file that shrinks kills the process.

    Messages give the file's name without its folder, because they end up in pages.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.name = shown_name(self.path)
        with self._explained():
            if not stat.S_ISREG(self.path.stat().st_mode):  # Opening a pipe would never end.
                raise FileError(f"{self.name} is not a regular file")
            # Not by its path: on Windows, `stat` and `fstat` mean different times by `st_ctime`.
            with self.path.open("rb") as stream:
                status = os.fstat(stream.fileno())
        self.size = status.st_size
        self._fingerprint = _fingerprint(status)

    @contextmanager
    def open(self) -> Iterator[BufferedReader]:
        with self._explained(), self.path.open("rb") as stream:
            self._check_unchanged(stream)
            try:
                yield stream
            except Exception:
                self._check_unchanged(stream)  # A file that is being written looks damaged.
                raise
            self._check_unchanged(stream)

    def read(self, offset: int, length: int) -> NDArray[np.uint8]:
        data = np.empty(length, np.uint8)
        with self.open() as stream:
            stream.seek(offset)
            if stream.readinto(data.data) != length:
                raise FileError(f"{self.name} is cut short")
        return data

    def _check_unchanged(self, stream: BufferedReader) -> None:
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
