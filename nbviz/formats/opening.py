"""Open a model file of any format."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.message import DecodeError

from nbviz.errors import InvalidProgramError, NbvizError
from nbviz.filenames import shown_name
from nbviz.formats.files.damage import TOO_DEEP
from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.locate import format_of, locate, reader_of
from nbviz.ir import Program, Var
from nbviz.tensors.errors import TensorFileError
from nbviz.tensors.source import Info, Source
from nbviz.tensors.stored import StoredArray

_OUR_FAULT = (
    "{} was not read. This is a bug in nbviz, or in the plugin for its format; please report it."
)


def load_file(path: str | os.PathLike[str]) -> Program:
    with _opened(path, os.fsdecode(path)) as file:
        return reader_of(file)(file)


def open_tensors(path: Path) -> object:
    """The array that a file holds, or dicts of those of a file or a model."""
    try:
        with _opened(path, shown_name(path)) as file:
            if read := format_of(file).tensors:
                return read(file)
            return _Weights(reader_of(file)(file))
    except FileError as error:
        raise TensorFileError(str(error)) from error


def holds_weights_only(path: Path) -> bool:
    """Whether the file or folder is of a format with no data flow."""
    with _opened(path, os.fsdecode(path)) as file:
        return format_of(file).tensors is not None


class _Weights(Mapping[str, object]):
    """Those of a program, each read when it is asked for."""

    def __init__(self, program: Program) -> None:
        every = (var for block in program.blocks for var in block.vars.values())
        self._own = {var.name: var for var in every if var.role in ("parameter", "buffer")}
        labels = {var: name for name, var in self._own.items()}
        # TensorFlow's converters name a weight after all the ops that were folded into it.
        if any("/" in name for name in self._own):
            labels |= _by_layer(program, labels)
        self.named = {label: var for var, label in labels.items()}

    def __getitem__(self, name: str) -> object:
        var = self.named.get(name) or self._own[name]
        if var.read is not None:
            return var.read if isinstance(var.read, StoredArray) else var.read()
        shape = tuple(dim if isinstance(dim, int) else None for dim in var.shape or ())
        absent = var.absent or "the file holds no values for it"
        return Source(Info("tensor", var.dtype or "?", shape, var.nbytes, absent=absent))

    def __iter__(self) -> Iterator[str]:
        return iter(self.named)

    def __len__(self) -> int:
        return len(self.named)


def _by_layer(program: Program, names: dict[Var, str]) -> dict[Var, str]:
    """The scope and the slot of each weight's first reader, where no other weight has them."""
    found: dict[Var, str] = {}
    for op in program.global_block().ops:
        for slot, members in op.inputs.items() if op.scope else ():
            for var in filter(names.__contains__, members):
                found.setdefault(var, ".".join((*op.scope, slot)))
    counts = Counter([*found.values(), *names.values()])
    return {var: label for var, label in found.items() if counts[label] == 1}


@contextmanager
def _opened(path: str | os.PathLike[str], given: str) -> Iterator[StoredFile]:
    """The model file that `path` means. Whatever is wrong with it becomes one line."""
    try:
        yield StoredFile(locate(Path(os.path.expanduser(os.fsdecode(path)))))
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
