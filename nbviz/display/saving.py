"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from nbviz.errors import NbvizError


def page_path(path: str | os.PathLike[str]) -> Path:
    """A slip such as `-o model.onnx` must not overwrite the model."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise NbvizError(f"{path}: the name of a page must end in .html")
    return target


def write_atomically(path: Path, text: str) -> None:
    target = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nbviz-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(text.encode())
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise NbvizError(f"{path}: cannot write the file: {error.strerror}") from error
