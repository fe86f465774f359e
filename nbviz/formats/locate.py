"""Find the model file that a path means, and tell its format from its first bytes."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from nbviz.formats.files.damage import refusal_of
from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.format import Format
from nbviz.formats.registry import formats
from nbviz.ir import Program

_WEIGHTS_ONLY = "it holds weights only, with no graph; open the model that they belong to"
_PADDLE_WEIGHTS = re.compile(rb"\0{16}.\0\0\0\x08", re.DOTALL)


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
        for entry in [path, *_listing(path)] if path.is_dir() else ():
            if named := next((f for f in formats() if f.refusal and f.owns_name(entry)), None):
                raise FileError(named.refusal)
        in_folder = f"the folder has no model of a known format ({_known()})"
        raise FileError(in_folder if path.is_dir() else "there is no such file")
    return found[0]


def format_of(file: StoredFile) -> Format:
    format = next((each for each in formats() if each.sniff(file)), None)
    if format and not format.refusal:
        return format
    if _PADDLE_WEIGHTS.match(file.head):
        raise FileError(_WEIGHTS_ONLY)
    refusal = format.refusal if format else refusal_of(file.head)
    raise FileError(refusal or f"it is not a model of a known format ({_known()})")


def reader_of(file: StoredFile) -> Callable[[StoredFile], Program]:
    if (read := format_of(file).read) is None:
        raise FileError(_WEIGHTS_ONLY)
    return read


def _listing(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _models(entries: list[Path]) -> list[Path]:
    models = {entry: format for entry in entries if (format := _format_in_folder(entry))}
    saved = {(model.stem, model.suffix.lower()) for model in models}

    def has_better_twin(model: Path) -> bool:
        twins, suffix = models[model].twins, model.suffix.lower()
        better = twins[: twins.index(suffix)] if suffix in twins else ()
        return any((model.stem, other) in saved for other in better)

    ranks = {model: models[model].priority(model) for model in models if not has_better_twin(model)}
    highest = max(ranks.values(), default=0)
    return [model for model, rank in ranks.items() if rank == highest]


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
