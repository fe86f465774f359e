"""Open a model file of any format."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.message import DecodeError

from nbviz.errors import InvalidProgramError, NbvizError
from nbviz.formats.files.damage import TOO_DEEP
from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.locate import locate, reader_of
from nbviz.ir import Program

_OUR_FAULT = "nbviz failed to read {}. This is a bug in nbviz; please report it."


def load_file(path: str | os.PathLike[str]) -> Program:
    with _opened(path) as file:
        return reader_of(file)(file)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[StoredFile]:
    """The model file that `path` means. Whatever is wrong with it becomes one line."""
    given = os.fsdecode(path)
    try:
        yield StoredFile(locate(Path(os.path.expanduser(given))))
    except InvalidProgramError as error:
        error.add_note(_OUR_FAULT.format(given))
        raise
    except NbvizError as error:
        raise _unreadable(given, str(error)) from error
    except OSError as error:
        raise _unreadable(given, str(error.strerror)) from error
    except DecodeError as error:
        too_deep = "MaxDepth" in str(error)
        raise _unreadable(given, TOO_DEEP if too_deep else "it is truncated or damaged") from error
    except Exception as error:
        error.add_note(_OUR_FAULT.format(given))
        raise


def _unreadable(path: str, cause: str) -> FileError:
    return FileError(" ".join(f"cannot read {path}: {cause}".splitlines()))
