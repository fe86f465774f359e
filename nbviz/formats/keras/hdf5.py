"""List an HDF5 file with h5py. Nothing is read from any other file, whatever it links to."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5o, h5z
from numpy.typing import NDArray

from nbviz.errors import NbvizError
from nbviz.formats.checkpoints.weights import MOST_ELEMENTS, Decoder
from nbviz.formats.files.archive import MOST_GROWTH, Member
from nbviz.formats.files.damage import TOO_DEEP
from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.keras.heaps import ATTRIBUTE_NAMES, DAMAGED, GuardedStream
from nbviz.ir import Var
from nbviz.tensors import StoredArray
from nbviz.tensors.dtypes import dtype_named

MAX_DEPTH = 128
MOST_UNPACKED = 2**28
"""Datasets may unpack to this many bytes, or to `MOST_GROWTH` times the file."""

_ATTRIBUTES = re.compile(ATTRIBUTE_NAMES)
_OWN_FILTERS = {h5z.FILTER_DEFLATE, h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32, h5z.FILTER_LZF}
"""For any other, HDF5 would load a plugin."""

Source = StoredFile | Member


@dataclass
class Contents:
    """By path, with no slash at the start. Keras 2 on Windows wrote backslashes."""

    attributes: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """Of each group, those that Keras writes. One text is a list of one."""
    datasets: dict[str, Var] = field(default_factory=dict)

    def text(self, path: str, name: str) -> str:
        return "".join(self.attributes.get(path, {}).get(name, ()))

    def names(self, path: str, name: str) -> list[str]:
        """A list of over 64 KiB is cut into `name0`, `name1` and so on."""
        attributes = self.attributes.get(path, {})
        parts = [name, *(f"{name}{number}" for number in range(len(attributes)))]
        return [each for part in parts for each in attributes.get(part, ())]


def list_contents(source: Source) -> Contents:
    contents, decoder = Contents(), Decoder()
    room = max(MOST_UNPACKED, MOST_GROWTH * source.size)
    with _opened(source, reads_text=True) as file:
        found: list[tuple[bytes, int]] = [(b".", h5o.TYPE_GROUP)]

        def note(name: bytes, info: Any) -> bool | None:
            found.append((name, info.type))
            return name.count(b"/") > MAX_DEPTH or None

        # It follows hard links only, and visits each object once.
        if h5o.visit(file.id, note, info=True):
            raise NbvizError(TOO_DEEP)
        for name, kind in found:
            path = "" if name == b"." else name.decode(errors="replace").replace("\\", "/")
            if kind == h5o.TYPE_GROUP:
                contents.attributes[path] = _attributes(file[name])
            elif kind == h5o.TYPE_DATASET:
                var = contents.datasets[path] = _var(source, h5d.open(file.id, name), name, decoder)
                room -= (var.nbytes or 0) if var.stored else 0
                if room < 0:
                    raise NbvizError(f"its {source.size:,} bytes would unpack to an absurd size")
    return contents


def _attributes(group: Any) -> dict[str, list[str]]:
    names: list[bytes] = []
    h5a.iterate(group.id, names.append)
    found = {}
    for name in filter(_ATTRIBUTES.fullmatch, names):
        # HDF5 trusts the description of any other type.
        if h5py.check_string_dtype(h5a.open(group.id, name).dtype):
            found[name.decode()] = list(map(_text, np.ravel(np.array(group.attrs[name], object))))
    return found


def _text(value: object) -> str:
    raw = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return raw.decode(errors="replace")


def _var(source: Source, dataset: Any, name: bytes, decoder: Decoder) -> Var:
    var, settings = Var("", role="parameter"), dataset.get_create_plist()
    # Even to tell its shape, a virtual dataset may open other files.
    if settings.get_layout() == h5d.VIRTUAL or settings.get_external_count():
        var.absent = "its data is in another file, which is not read"
        return var
    var.shape, dtype = dataset.shape, dataset.dtype
    if math.prod(filter(None, var.shape or ())) > MOST_ELEMENTS:
        raise FileError(DAMAGED)
    if dtype == "V2":  # HDF5 has no bfloat16.
        dtype = dtype_named("bfloat16")
    elif dtype.kind not in "biufc" or var.shape is None:
        var.role, var.absent = "buffer", "its values are not numbers"
        return var
    dtype = dtype.newbyteorder("=") if dtype.isnative else dtype  # h5py spells it out.
    var.dtype, nbytes = dtype.name, math.prod(var.shape) * dtype.itemsize
    filters = {settings.get_filter(at)[0] for at in range(settings.get_nfilters())}
    if not filters <= _OWN_FILTERS:
        var.absent = "it is compressed by a plugin of HDF5, which is not loaded"
    elif nbytes and not dataset.get_storage_size():
        var.absent = "its values were never written"
    elif settings.get_layout() != h5d.CONTIGUOUS or not nbytes:
        var.stored = decoder.array(partial(_read_whole, source, name), dataset.shape, dtype)
    elif (offset := dataset.get_offset()) is not None and offset + nbytes <= source.size:
        var.stored = StoredArray(source.read, offset, dataset.shape, dtype)
    else:
        var.absent = "its data lies past the end of the file"
    return var


def _read_whole(source: Source, name: bytes) -> NDArray[Any]:
    with _opened(source, reads_text=False) as file:
        return np.asarray(file[name][()])


@contextmanager
def _opened(source: Source, *, reads_text: bool) -> Iterator[Any]:
    with source.open() as stream:
        try:
            with h5py.File(
                GuardedStream(stream, source.size) if reads_text else stream, "r"
            ) as file:
                yield file
        except (KeyError, OSError, OverflowError, RuntimeError, TypeError, ValueError) as error:
            raise FileError(DAMAGED) from error  # h5py gives HDF5's errors any of these types.
