"""The stored tensors of one exported model. No name in a pickle is imported or called."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.checkpoints.checkpoint import Weight
from nbviz.formats.checkpoints.pickles.layouts import read_pickle
from nbviz.formats.checkpoints.weights import MOST_AXES, MOST_INVENTED
from nbviz.formats.files.archive import Archive
from nbviz.formats.files.documents import field, parse_json
from nbviz.formats.files.stored import FileError
from nbviz.formats.pt2.values import DTYPES, STRIDED, shape_of, size_of
from nbviz.ir import Storage, Var
from nbviz.tensors import StoredArray
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.source import Source

_OLD_MEMBERS = {"weights": "serialized_state_dict.pt", "constants": "serialized_constants.pt"}
_MISFIT = "the stored data does not fit the shape and type"


class Weights:
    """Torch 2.9 and later list raw storages. Earlier releases call `torch.save` on a dict."""

    def __init__(self, archive: Archive, root: str, model: str) -> None:
        self._archive = archive
        self._reader = cache(archive.reader)
        self._listed: dict[str, tuple[str, Any]] = {}
        self._pickled: dict[str, Weight] = {}
        self._fault = "the archive does not store it"
        self._vars: dict[StoredArray, Var] = {}
        for kind, old_member in _OLD_MEMBERS.items():
            folder = f"{root}data/{kind}/"
            listing = f"{folder}{model}_{kind}_config.json"
            pickle = f"{folder}{model}.pt" if model else root + old_member
            if listing in archive:
                entries = field(parse_json(archive.read(listing), f"its {listing}"), "config", dict)
                self._listed |= {name: (folder, entry) for name, entry in entries.items()}
            elif archive.sizes.get(pickle):
                try:
                    self._pickled |= read_pickle(archive.member(pickle)).weights()
                except NbvizError as error:
                    self._fault = f"the archive's {kind} cannot be read: {error}"

    def bind(self, name: str, var: Var) -> Var:
        """Give `var` the values of that name. For a tied weight, return the first `Var`."""
        try:
            array = self._array(name)
            if array.shape != var.shape:
                raise FileError(_MISFIT)
        except FileError as error:
            var.absent = str(error)
            return var
        var.stored = array
        if array.packing:
            var.storage = Storage(array.packing.form, array.packing.nbytes)
        return self._vars.setdefault(array, var) if var.size else var

    def _array(self, name: str) -> StoredArray:
        weight = self._pickled.get(name)
        if name in self._listed:
            folder, entry = self._listed[name]
            member = folder + field(entry, "path_name", str)
            if member not in self._archive:
                raise FileError("its file in the archive is missing")
            if not entry.get("use_pickle"):
                return self._view(member, field(entry, "tensor_meta", dict))
            weight = read_pickle(self._archive.member(member)).content
            self._fault = "it is a tensor subclass, whose values only its own code can give"
        if isinstance(weight, StoredArray):
            return weight
        raise FileError(weight.info.absent if isinstance(weight, Source) else self._fault)

    def _view(self, member: str, meta: dict[str, Any]) -> StoredArray:
        sizes, steps = shape_of(meta), shape_of(meta, "strides")
        numbers = [
            n for n in (size_of(meta.get("storage_offset")), *sizes, *steps) if isinstance(n, int)
        ]
        name, rank = DTYPES.get(field(meta, "dtype", int)), len(sizes)
        if name in (None, "complex32") or meta.get("layout") != STRIDED:
            raise FileError("its dtype or layout is not read")
        if len(steps) != rank or len(numbers) != 1 + 2 * rank or rank > MOST_AXES:
            raise FileError(_MISFIT)
        start, shape, strides = numbers[0], tuple(numbers[1 : 1 + rank]), numbers[1 + rank :]
        dtype, nbytes = dtype_named(str(name)), self._archive.sizes[member]
        reach = 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
        if math.prod(shape) and not nbytes:
            raise FileError("meta and fake tensors have no values")
        is_within = 0 in shape or (start + reach) * dtype.itemsize <= nbytes
        if not is_within or math.prod(filter(None, shape)) > max(nbytes, MOST_INVENTED):
            raise FileError(_MISFIT)
        in_bytes = tuple(
            step * dtype.itemsize if size > 1 else 0
            for size, step in zip(shape, strides, strict=True)
        )
        return StoredArray(self._reader(member), start * dtype.itemsize, shape, dtype, in_bytes)
