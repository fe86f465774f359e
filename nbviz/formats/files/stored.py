"""A model's files, and which others they may name."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

from nbviz.filenames import shown_name
from nbviz.formats.files.unchanged import FileError, UnchangedFile

__all__ = ["FileError", "StoredFile", "is_refused"]

is_refused: ContextVar[Callable[[Path], bool]] = ContextVar("is_refused", default=lambda _: False)
"""Tells the files that a server must not read for its client, even when a model names them."""


class StoredFile(UnchangedFile):
    """A file that a `Format` sniffs or reads, and that may be read again while it is unchanged.

    It has `path`, `name`, `size`, `head`, `open()`, `read(offset, length)` and `sibling(name)`.

    Args:
        path: Where the file is.

    Example:
        >>> nbviz.StoredFile("model.onnx").head[:1]
        b'\\x08'
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        if is_refused.get()(path.absolute()):
            raise FileError(f"{shown_name(path)} is hidden, so it is not read")
        super().__init__(path)

    @cached_property
    def head(self) -> bytes:
        """The first 512 bytes."""
        return self.read(0, min(self.size, 512)).tobytes()

    @property
    def head_text(self) -> str:
        return self.head.decode(json.detect_encoding(self.head), "replace")

    def sibling(self, name: str) -> StoredFile:
        """The file that this one refers to by `name`, which must lie within its folder."""
        path = self.path.parent / name
        # On Windows, `C:name` and `\name` are not absolute, and still leave the folder.
        if "\0" not in name and not Path(name).anchor:
            target = Path(os.path.realpath(path))
            # In a Hugging Face cache, the model and its data are links into one other folder.
            linked_alike = path.is_symlink() and target.parent == self.path.resolve().parent
            climbs = os.pardir in Path(os.path.normpath(name)).parts
            if not climbs and (linked_alike or target.is_relative_to(self.path.parent.resolve())):
                return StoredFile(path)
        raise FileError(f"{shown_name(path)} lies outside the model's folder, so it is not read")
