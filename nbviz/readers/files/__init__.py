"""Open a model file of any format."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from nbviz.errors import NbvizError
from nbviz.program import Program
from nbviz.readers.files.locate import detect_format, locate
from nbviz.readers.files.stored import FileError, StoredFile

if TYPE_CHECKING:
    from nbviz.readers import Call

_TOO_DEEP = "it is nested too deeply"
# What decoding raises where a field has a type or a value that the format does not allow.
_SIGNS_OF_DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def load_file(path: str | os.PathLike[str]) -> Program:
    with _opened(path) as file:
        format = detect_format(file)
        if format == "onnx":
            from nbviz.readers.onnx import read_file

            program = read_file(file)
        else:
            from nbviz.readers.paddle import read_desc_file, read_pir_file

            program = read_pir_file(file) if format == "pir" else read_desc_file(file)
        program.validate()
        return program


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
    except NbvizError as error:
        raise _unreadable(given, str(error)) from error
    except OSError as error:
        raise _unreadable(given, str(error.strerror)) from error
    except DecodeError as error:
        too_deep = "MaxDepth" in str(error)
        raise _unreadable(given, _TOO_DEEP if too_deep else "it is truncated or damaged") from error
    except RecursionError as error:
        raise _unreadable(given, _TOO_DEEP) from error
    except _SIGNS_OF_DAMAGE as error:
        raise _unreadable(given, f"it is damaged ({type(error).__name__}: {error})") from error


def _unreadable(path: str, cause: str) -> FileError:
    return FileError(" ".join(f"cannot read {path}: {cause}".splitlines()))
