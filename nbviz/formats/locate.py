"""Find the model file that a path means, and tell its format from its first bytes."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.format import Format
from nbviz.formats.registry import formats
from nbviz.ir import Program

_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".pdparams", ".pdopt")
_PICKLE = (
    "a pickle is never opened, because that can run code. If you trust the file, load the model"
    " in Python and pass the object: nbviz.show(model, example_inputs)"
)
_WEIGHTS_ONLY = "it holds weights only, with no graph; open the model that they belong to"
_REFUSALS = {
    rb"\Z": "the file is empty",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the model; run `git lfs pull`",
    rb"\x80[\x02-\x05]": f"it is a pickle, and {_PICKLE}",
    rb"PK\x03\x04.*\.pkl": f"it is a PyTorch archive of pickles, and {_PICKLE}",
    rb"PK\x03\x04|\x1f\x8b|.{257}ustar": "it is an archive; unpack it first",
    rb"(?i)\s*<(!doctype html|html)": "it is a web page, not the model; download the raw file",
    rb"\0{16}.\0\0\0\x08": _WEIGHTS_ONLY,
}


def locate(path: Path) -> Path:
    """The file itself, the one model in a folder, or the one model that has this prefix."""
    if path.exists() and not path.is_dir():
        return path
    beside = _listing(path.parent)
    found = _models([entry for entry in beside if entry.stem == path.name])
    if path.is_dir():
        found = _models(_listing(path)) or found
    if len(found) > 1:
        names = ", ".join(entry.name for entry in found[:6]) + (", …" if len(found) > 6 else "")
        raise FileError(f"it could mean several models; name one of {names}")
    if not found:
        in_folder = f"the folder has no model of a known format ({_known()})"
        raise FileError(in_folder if path.is_dir() else "there is no such file")
    return found[0]


def reader_of(file: StoredFile) -> Callable[[StoredFile], Program]:
    if format := next((each for each in formats() if each.sniff(file)), None):
        if format.read is None:
            raise FileError(_WEIGHTS_ONLY)
        return format.read
    for pattern, refusal in _REFUSALS.items():
        if re.match(pattern, file.head, re.DOTALL):
            raise FileError(refusal)
    # The oldest pickles have no mark at their start.
    named_as_pickle = file.path.suffix.lower() in _PICKLE_SUFFIXES
    unknown = f"it is not a model of a known format ({_known()})"
    raise FileError(f"its name says pickle, and {_PICKLE}" if named_as_pickle else unknown)


def _listing(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _models(entries: list[Path]) -> list[Path]:
    models = {entry: format for entry in entries if (format := _format_in_folder(entry))}
    saved = {(model.stem, model.suffix.lower()) for model in models}

    def has_better_twin(model: Path) -> bool:
        twins, suffix = models[model].twins, model.suffix.lower()
        better = twins[: twins.index(suffix)] if suffix in twins else ()
        return any((model.stem, other) in saved for other in better)

    return [model for model in models if not has_better_twin(model)]


def _format_in_folder(entry: Path) -> Format | None:
    # macOS leaves a `._name` beside each file that it copies.
    if entry.name.startswith("._") or not entry.is_file():
        return None
    for format in _with_graphs():
        may_be = entry.name.lower().endswith(format.shared_suffixes)
        if format.owns_name(entry) or (may_be and format.sniff(StoredFile(entry))):
            return format
    return None


def _with_graphs() -> list[Format]:
    return [format for format in formats() if format.read]


def _known() -> str:
    return ", ".join(format.name for format in _with_graphs())
