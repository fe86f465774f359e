"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nbviz.errors import NbvizError
from nbviz.interrupts import interrupts_held, safe_point

PAGE_SUFFIXES = (".html", ".htm")
PICTURE_SUFFIXES = (".svg", ".png", ".pdf", ".dot")


def checked_path(path: str | os.PathLike[str], suffixes: Sequence[str]) -> Path:
    """A slip such as `-o model.onnx` must not overwrite the model."""
    if not isinstance(path, str | os.PathLike):
        raise NbvizError(
            f"path must name the file to write, such as 'model{suffixes[0]}', "
            f"and not be an object of type {type(path).__name__}"
        )
    target = Path(os.path.expanduser(os.fsdecode(path)))
    if target.suffix.lower() not in suffixes:
        raise NbvizError(f"{path}: the name must end in {' or '.join(suffixes)}")
    return target


def page_path(path: str | os.PathLike[str]) -> Path:
    return checked_path(path, PAGE_SUFFIXES)


def encoded(text: str) -> bytes:
    """A file name that is not UTF-8 brings lone surrogates into a title."""
    return text.encode(errors="replace")


@interrupts_held()
def write_atomically(path: Path, content: str | bytes) -> None:
    data = encoded(content) if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    # Not in a temporary folder: on Windows, the file would stay closed to other users.
    draft = target.with_name(f".nbviz-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(data)
        safe_point()
        draft.replace(target)
    except OSError as error:
        raise NbvizError(f"{path}: cannot write the file: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.chmod(0o600)  # Windows removes no read-only file.
            draft.unlink()
