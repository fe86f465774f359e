"""An array that lies in a file, summarised a band at a time without being read whole."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nbviz.tensors.dtypes import describe
from nbviz.tensors.indexing import Parts, basic_parts
from nbviz.tensors.layout import BAND
from nbviz.tensors.source import Array, Box, Index, Info, Remote, Source

_LONGEST_READ = 4 * BAND
"""Enough for one channel of a band, where up to four channels alternate."""
_LONGEST_GAP = 1 << 16
"""Bytes. Reading over a shorter gap is quicker than another read."""
_MOST_PASSES = 6
_MOST_KEPT = 1 << 31
"""Bytes. An array that is read against the order of its file is kept in memory, up to this size."""


class Packing(NamedTuple):
    """How a file holds elements that are decoded as they are read."""

    dtype: str
    form: str
    """For people: `Q4_K, 4.5 bits per weight`."""
    nbytes: int


@dataclass(frozen=True, slots=True)
class StoredArray:
    """An array that stays in its file. Calling it reads it all; indexing it reads nothing.

    Give one as the `read` of a `Var`, and its statistics take a few megabytes of memory.

    Args:
        read_bytes: From an offset and a length to those bytes, as `StoredFile.read`. Several
            threads may call it at once.
        offset: The byte at which the first element starts.
        shape: The size of each axis.
        dtype: A numpy dtype, with its byte order.
        strides: In bytes. Without them, the order is row-major.
        packing: How the file holds the elements, if `read_bytes` decodes them.

    Example:
        >>> file = nbviz.StoredFile("model.onnx")
        >>> nbviz.StoredArray(file.read, 0, (2, 3), np.dtype("uint8"))[0]().shape
        (3,)
    """

    read_bytes: Callable[[int, int], Array]
    offset: int
    shape: Index
    dtype: np.dtype[Any]
    strides: Index | None = None
    packing: Packing | None = None

    @property
    def nbytes(self) -> int:
        """As it is stored."""
        return self.packing.nbytes if self.packing else math.prod(self.shape) * self.dtype.itemsize

    def __call__(self) -> Array:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        strides = self._strides()
        reaches = [(dim - 1) * stride for dim, stride in zip(self.shape, strides, strict=True)]
        before = -sum(reach for reach in reaches if reach < 0)
        span = sum(map(abs, reaches)) + self.dtype.itemsize
        if span > math.prod(self.shape) * self.dtype.itemsize:
            axis = max(range(len(strides)), key=lambda at: bool(reaches[at]) * abs(strides[at]))
            gap = abs(strides[axis]) - (span - abs(reaches[axis]))
            if gap > _LONGEST_GAP or span > _LONGEST_READ * self.dtype.itemsize:
                middle, whole = self.shape[axis] // 2, (slice(None),) * axis
                halves = (self._part((*whole, half))() for half in np.s_[:middle, middle:])
                return np.concatenate(list(halves), axis, dtype=self.dtype)
        data = self.read_bytes(self.offset - before, span)
        return np.ndarray(self.shape, self.dtype, data, before, strides)

    def __getitem__(self, index: Any) -> StoredArray | Array:
        """As numpy does it. Integers and slices read nothing."""
        parts = basic_parts(index, len(self.shape))
        return self()[index] if parts is None else self._part(parts)

    def transposed(self, axes: Index | None = None) -> StoredArray:
        order, strides = axes or range(len(self.shape))[::-1], self._strides()
        shape = tuple(self.shape[axis] for axis in order)
        return replace(self, shape=shape, strides=tuple(strides[axis] for axis in order))

    def info(self) -> Info:
        info = describe(np.ndarray, self.dtype, self.shape)
        if self.packing:
            info.storage, info.nbytes = self.packing.form, self.packing.nbytes
        return info

    def source(self) -> Source:
        info = self.info()
        if info.absent:
            return Source(info, own_repr=lambda: repr(self()))
        is_small = math.prod(self.shape) <= BAND
        return Source(info, self() if is_small else Remote(self.shape, _Reading(self).fetch))

    def _strides(self) -> Index:
        if self.strides is not None:
            return self.strides
        shape = self.shape
        return tuple(math.prod(shape[at + 1 :]) * self.dtype.itemsize for at in range(len(shape)))

    def _part(self, parts: Parts) -> StoredArray:
        axes = zip(self.shape, self._strides(), strict=True)
        offset, kept = self.offset, []
        for part in parts:
            if part is None:
                kept.append((1, 0))
                continue
            dim, stride = next(axes)
            if isinstance(part, slice):
                places = range(dim)[part]
                kept.append((len(places), places.step * stride if len(places) > 1 else 0))
                offset += places.start * stride
            else:
                offset += range(dim)[part] * stride
        kept += axes
        shape, strides = tuple(dim for dim, _ in kept), tuple(stride for _, stride in kept)
        return StoredArray(self.read_bytes, offset, shape, self.dtype, strides)


class _Reading:
    """Boxes of one array. If each takes a pass over the file, one last pass reads them all."""

    def __init__(self, array: StoredArray) -> None:
        self._array = array
        self._size = math.prod(array.shape) * array.dtype.itemsize
        self._bytes_read = 0
        self._whole: Array | None = None

    def fetch(self, box: Box) -> Array:
        is_wasteful = self._bytes_read > _MOST_PASSES * self._size
        if self._whole is None and is_wasteful and self._size <= _MOST_KEPT:
            self._whole = self._array()
        if self._whole is not None:
            return self._whole[box]
        return replace(self._array, read_bytes=self._read)._part(box)()

    def _read(self, offset: int, length: int) -> Array:
        self._bytes_read += length
        return self._array.read_bytes(offset, length)
