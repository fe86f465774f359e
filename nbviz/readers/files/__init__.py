"""Open a model file of any format."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from nbviz.errors import InvalidProgramError, NbvizError
from nbviz.program import Program
from nbviz.readers.files.damage import TOO_DEEP
from nbviz.readers.files.locate import detect_format, locate
from nbviz.readers.files.stored import FileError, StoredFile

if TYPE_CHECKING:
    from nbviz.readers import Call


_OUR_FAULT = "nbviz failed to read {}. This is a bug in nbviz; please report it."


def load_file(path: str | os.PathLike[str]) -> Program:
    with _opened(path) as file:
        format = detect_format(file)
        if format == "onnx":
            from nbviz.readers.onnx import read_file

            return read_file(file)
        from nbviz.readers.paddle import read_desc_file, read_pir_file

        return read_pir_file(file) if format == "pir" else read_desc_file(file)


def trace_file(path: str | os.PathLike[str], call: Call) -> Program:
    runner = load_file(path).runner
    assert runner is not None
    return runner(call)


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
