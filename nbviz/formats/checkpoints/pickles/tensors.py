"""PyTorch's tensors in a pickle: strided views of storages that the file keeps elsewhere."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nbviz.formats.checkpoints.checkpoint import Weight
from nbviz.formats.checkpoints.pickles.machine import Made, Name, Reference
from nbviz.formats.checkpoints.pickles.packed import densified, dequantised
from nbviz.formats.checkpoints.weights import (
    MOST_INVENTED,
    Decoder,
    checked_shape,
    is_size,
    without_values,
)
from nbviz.formats.files.archive import ReadBytes
from nbviz.formats.files.damage import damaged
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.stored import StoredArray

STORAGE_DTYPES = {
    f"{kind}Storage": dtype
    for dtype, kinds in {
        "float64": "Double",
        "float32": "Float",
        "float16": "Half",
        "bfloat16": "BFloat16",
        "int64": "Long",
        "int32": "Int QInt32",
        "int16": "Short",
        "int8": "Char QInt8",
        "uint8": "Byte QUInt8 QUInt4x2 QUInt2x4 Untyped",
        "bool": "Bool",
        "complex128": "ComplexDouble",
        "complex64": "ComplexFloat",
    }.items()
    for kind in kinds.split()
}
_NEWER_DTYPES = {
    *("uint16", "uint32", "uint64", "float8_e8m0fnu"),
    *(f"float8_{form}" for form in ("e5m2", "e4m3fn", "e5m2fnuz", "e4m3fnuz")),
}
"""These are saved as bytes, with the dtype beside them."""


class Storage(NamedTuple):
    key: str
    kind: str
    dtype: np.dtype[Any]
    start: int
    length: int
    """In elements. The oldest files have storages that are parts of others."""


class Place(NamedTuple):
    read: ReadBytes
    offset: int
    nbytes: int
    is_swapped: bool = False


def storage_of(reference: Reference) -> Storage | None:
    match reference.id:
        case ("storage", Name(name), str(key), _, count, *view) if is_size(count):
            kind = name.rpartition(".")[2]
            if kind not in STORAGE_DTYPES:
                raise damaged(f"it has a storage of the unknown kind {kind[:50]!r}")
            dtype = dtype_named(STORAGE_DTYPES[kind])
            match view:
                case [(_, start, length)] if is_size(start) and is_size(length):
                    return Storage(key, kind, dtype, start, length)
            return Storage(key, kind, dtype, 0, count)
    return None


class Tensors:
    def __init__(
        self,
        locate: Callable[[Any], tuple[Storage, Place] | None],
        decoder: Decoder,
        rebuild: Callable[[Any], Any],
    ) -> None:
        self._locate, self._decoder, self._rebuild = locate, decoder, rebuild

    def whole_storage(self, node: Any) -> Weight | None:
        found = self._locate(node)
        return found and self._view(node, 0, (found[0].length,), (1,))

    def build(self, name: str, made: Made) -> Weight | None:
        """The weight that this call makes, if it is one of PyTorch's."""
        match name.removeprefix("torch._utils._rebuild_"), made.args:
            case "tensor" | "tensor_v2", (storage, offset, shape, strides, *rest):
                return self._flagged(self._view(storage, offset, shape, strides), rest[2:])
            case "tensor_v3", (storage, offset, shape, strides, _, _, Name(named), *rest):
                dtype = named.removeprefix("torch.")[:50]
                if dtype not in _NEWER_DTYPES and dtype not in STORAGE_DTYPES.values():
                    reason = "packed and unknown dtypes are not read"
                    return without_values(reason, dtype, checked_shape(shape))
                return self._flagged(self._view(storage, offset, shape, strides, dtype), rest)
            case "meta_tensor_no_storage", (Name(named), shape, *_):
                dtype = named.removeprefix("torch.")[:50]
                return without_values("meta tensors have no values", dtype, checked_shape(shape))
            case "qtensor", (storage, offset, shape, strides, (_, *scheme), *_):
                if (found := self._locate(storage)) and "x" in found[0].kind:
                    dtype = found[0].kind.removesuffix("Storage").lower()
                    return without_values("packed dtypes are not read", dtype, checked_shape(shape))
                codes = self._view(storage, offset, shape, strides)
                return dequantised(codes, self._rebuild(scheme), self._decoder)
            case "sparse_tensor", (Made(args=(str(layout),)), parts):
                return densified(layout, self._rebuild(parts), self._decoder)
        return None

    def _view(self, node: Any, offset: Any, sizes: Any, steps: Any, named: str = "") -> Weight:
        if (found := self._locate(node)) is None:
            raise damaged("a tensor has no storage")
        storage, place = found
        dtype = dtype_named(named) if named else storage.dtype
        shape = checked_shape(sizes)
        is_sound = isinstance(steps, tuple | list) and len(steps) == len(shape)
        if not is_sound or not all(map(is_size, (offset, *steps))):
            raise damaged("a tensor has impossible strides")
        first = storage.start + offset
        reach = 1 + sum((size - 1) * step for size, step in zip(shape, steps, strict=True))
        if 0 not in shape and (first + reach) * dtype.itemsize > place.nbytes:
            raise damaged("a tensor reaches past the end of its storage")
        if math.prod(shape) > max(reach, MOST_INVENTED):
            return without_values("it is too large a broadcast to read", dtype.name, shape)
        if place.is_swapped and dtype.itemsize > 1:
            if dtype.kind not in "iufc":
                return without_values("its bytes are big-endian", dtype.name, shape)
            dtype = dtype.newbyteorder(">")
        strides = tuple(
            step * dtype.itemsize if size > 1 and 0 not in shape else 0
            for size, step in zip(shape, steps, strict=True)
        )
        return StoredArray(place.read, place.offset + first * dtype.itemsize, shape, dtype, strides)

    def _flagged(self, view: Weight, rest: list[Any]) -> Weight:
        """A conjugate or a negative is saved as the original, with a flag."""
        flags = rest[0] if rest and isinstance(rest[0], dict) else {}
        is_conjugate, is_negative = flags.get("conj") is True, flags.get("neg") is True
        if not isinstance(view, StoredArray) or view.dtype.kind not in "fc":
            return view
        if not (is_conjugate or is_negative):
            return view

        def decode() -> Any:
            values = view().conj() if is_conjugate else view()
            return np.asarray(-values if is_negative else values, view.dtype)

        return self._decoder.array(decode, view.shape, view.dtype)
