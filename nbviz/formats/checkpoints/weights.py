"""Weights that are read only when their values are asked for."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np

from nbviz.formats.files.archive import ReadBytes
from nbviz.formats.files.damage import damaged
from nbviz.tensors.source import Array, Index, Info, Source
from nbviz.tensors.stored import Packing, StoredArray

MOST_AXES = 32
MOST_ELEMENTS = 2**56
MOST_INVENTED = 2**28
"""Elements of a broadcast or sparse tensor, whose size the size of its file does not bound."""


def is_size(value: object) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 2**63


def checked_shape(sizes: Any, subject: str = "a tensor") -> Index:
    match sizes:
        case [*dims] if len(dims) <= MOST_AXES and all(map(is_size, dims)):
            if math.prod(filter(None, dims)) <= MOST_ELEMENTS:
                return tuple(dims)
    raise damaged(f"{subject} has an impossible shape")


def without_values(
    reason: str, dtype: str = "", shape: Index = (), nbytes: int | None = None
) -> Source:
    """With no dtype, not even the shape is known."""
    return Source(Info("tensor", dtype or "?", shape if dtype else (None,), nbytes, absent=reason))


class Decoder(threading.local):
    """For what cannot be read in parts. Each thread keeps its last result: reads come in runs."""

    def __init__(self) -> None:
        self._last: tuple[object, Array] | None = None

    def reader(self, decode: Callable[[], Array]) -> ReadBytes:
        def read(offset: int, length: int) -> Array:
            last = self._last
            if last is None or last[0] is not decode:
                last = self._last = decode, decode().ravel().view(np.uint8)
            if offset + length > last[1].size:
                raise damaged("a tensor has fewer bytes than its shape needs")
            return last[1][offset : offset + length]

        return read

    def array(
        self,
        decode: Callable[[], Array],
        shape: Index,
        dtype: np.dtype[Any],
        packing: Packing | None = None,
    ) -> StoredArray:
        return StoredArray(self.reader(decode), 0, shape, dtype, packing=packing)
