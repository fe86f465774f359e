"""`.npy`, `.npz` and `.safetensors` files, known by their content. Pickles are never loaded."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import orjson

from nbviz.tensors.errors import TensorFileError
from nbviz.tensors.source import Info, Source

_MAX_HEADER = 100_000_000  # The format's own limit.
_SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_PICKLE = "it is a pickle, which can run code: load it yourself and pass the tensors"


def open_file(path: Path) -> object:
    """The array in a `.npy` file, or a mapping of those in the other formats."""
    with _reading(path):
        with path.open("rb") as file:
            start = file.read(64)
        if start.startswith(b"\x93NUMPY"):
            return np.load(path, mmap_mode="r")
        if start[8:9] == b"{":
            return _open_safetensors(path, int.from_bytes(start[:8], "little"))
        if start.startswith(b"PK"):
            return _Archive(path)
        if not start:
            raise ValueError("it is empty")
        if start.startswith(b"version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer: run `git lfs pull`")
        raise ValueError(_PICKLE if start[0] == 0x80 else "it is not .npy, .npz or .safetensors")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise TensorFileError(f"cannot read {path.name or path}: {cause}") from error
    except (ArithmeticError, SyntaxError, TokenError, TypeError) as error:
        raise TensorFileError(f"cannot read {path.name}: its header is damaged") from error


class _Archive(Mapping[str, object]):
    """An `.npz` file. An array is in memory only while it is in use."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._zip = zipfile.ZipFile(path)
        members = self._zip.namelist()
        self._members = {name[:-4]: name for name in members if name.endswith(".npy")}
        if members and not self._members:
            is_pickle = any(name.endswith(".pkl") for name in members)
            raise ValueError(_PICKLE if is_pickle else "this zip file holds no arrays")

    def __getitem__(self, key: str) -> object:
        member = self._members[key]
        with _reading(self._path), self._zip.open(member) as file:
            format = np.lib.format
            old = format.read_magic(file) == (1, 0)
            read_header = format.read_array_header_1_0 if old else format.read_array_header_2_0
            shape, _, dtype = read_header(file)
            if dtype.hasobject:
                absent = "It holds pickled objects, which are never loaded."
                return Source(Info("numpy.ndarray", "object", shape, absent=absent))
            if math.prod(shape) * dtype.itemsize > self._zip.getinfo(member).file_size:
                raise ValueError(f"{key!r} is truncated")
            file.seek(0)
            return format.read_array(file)

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def _open_safetensors(path: Path, header_size: int) -> dict[str, object]:
    """Mapped here, because the format's library copies whole tensors and has no float8 in numpy."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    if header_size > min(_MAX_HEADER, data.size - 8):
        raise ValueError("its header is truncated or too large")
    header = orjson.loads(data[8 : 8 + header_size].tobytes())
    header.pop("__metadata__", None)
    body = data[8 + header_size :]
    try:
        return {
            name: _stored_tensor(name, header[name], body) for name in sorted(header, key=_natural)
        }
    except (KeyError, TypeError) as error:
        raise ValueError("its header does not describe tensors") from error


def _stored_tensor(name: str, entry: dict[str, Any], body: Any) -> object:
    shape, (start, stop) = tuple(entry["shape"]), entry["data_offsets"]
    if not all(type(dim) is int and dim >= 0 for dim in shape):
        raise ValueError(f"the shape of {name!r} is not a list of sizes")
    if not 0 <= start <= stop <= body.size:
        raise ValueError(f"it is truncated at {name!r}")
    if entry["dtype"] not in _SAFETENSORS_DTYPES:
        absent = "Packed and unknown dtypes are not read."
        return Source(Info("safetensors", str(entry["dtype"]), shape, stop - start, absent=absent))
    dtype = np.dtype(_SAFETENSORS_DTYPES[entry["dtype"]])
    if math.prod(shape) * dtype.itemsize != stop - start:
        raise ValueError(f"the shape of {name!r} does not match its bytes")
    return body[start:stop].view(dtype).reshape(shape)


def _natural(name: str) -> list[str]:
    """The format keeps no order, so put layer 2 before layer 10."""
    return [part.zfill(12) if part.isdecimal() else part for part in name.split(".")]
