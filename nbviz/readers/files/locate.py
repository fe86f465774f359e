"""Find the model file that a path means, and tell its format from its first bytes."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Literal

from nbviz.readers.files.stored import FileError, StoredFile

Format = Literal["onnx", "desc", "pir"]

_SUFFIXES = (".onnx", ".json", ".pdmodel")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".pdparams", ".pdopt")
_NOT_A_MODEL = "it is not an ONNX model or a Paddle program"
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
    rb'\x93NUMPY|....\0\0\0\0\{"|\0{16}.\0\0\0\x08': _WEIGHTS_ONLY,
}
# The first block, whose index is 0.
_PROGRAM_DESC = re.compile(rb"\n[\x80-\xff]{0,4}[\0-\x7f]\x08\0")
# The IR version, which protobuf writes first.
_ONNX = re.compile(rb"\x08[\x01-\x7f]")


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
        in_folder = "the folder has no .onnx, .pdmodel, __model__ or PIR .json file"
        raise FileError(in_folder if path.is_dir() else "there is no such file")
    return found[0]


def detect_format(file: StoredFile) -> Format:
    head = _head(file)
    if _PROGRAM_DESC.match(head):
        return "desc"
    for pattern, refusal in _REFUSALS.items():
        if re.match(pattern, head, re.DOTALL):
            raise FileError(refusal)
    if _ONNX.match(head):
        return "onnx"
    if _text(head).lstrip().startswith("{"):
        return "pir"
    # The oldest pickles have no mark at their start.
    named_as_pickle = file.path.suffix.lower() in _PICKLE_SUFFIXES
    raise FileError(f"its name says pickle, and {_PICKLE}" if named_as_pickle else _NOT_A_MODEL)


def _listing(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _models(entries: list[Path]) -> list[Path]:
    models = [entry for entry in entries if _is_model(entry)]
    # Paddle may save one program in both of its formats.
    pir_stems = {entry.stem for entry in models if entry.suffix.lower() == ".json"}
    return [m for m in models if m.suffix.lower() != ".pdmodel" or m.stem not in pir_stems]


def _is_model(entry: Path) -> bool:
    suffix = entry.suffix.lower()
    named_so = entry.name == "__model__" or suffix in _SUFFIXES
    # macOS leaves a `._name` beside each file that it copies.
    if not named_so or entry.name.startswith("._") or not entry.is_file():
        return False
    return suffix != ".json" or '"base_code"' in _text(_head(StoredFile(entry)))


def _head(file: StoredFile) -> bytes:
    return file.read(0, min(file.size, 512)).tobytes()


def _text(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), "replace")
