"""An array that lies in a file, summarised a band at a time without being read whole."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbviz.tensors.adapters.numpy import describe
from nbviz.tensors.layout import BAND
from nbviz.tensors.source import Array, Box, Index, Remote, Source

_LONGEST_READ = 4 * BAND
"""Enough for one channel of a band, where up to four channels alternate."""


@dataclass(frozen=True, slots=True)
class StoredArray:
    """Elements in row-major order from `offset` on. Calling it reads them all."""

    read_bytes: Callable[[int, int], Array]
    offset: int
    shape: Index
    dtype: np.dtype[Any]

    def __call__(self) -> Array:
        return self._elements(0, math.prod(self.shape)).reshape(self.shape)

    def source(self) -> Source:
        is_small = math.prod(self.shape) <= BAND
        values = self() if is_small else Remote(self.shape, self._fetch)
        return Source(describe(np.ndarray, self.dtype, self.shape), values)

    def _fetch(self, box: Box) -> Array:
        extent = [part.stop - part.start for part in box]
        first, last = (
            int(np.ravel_multi_index(corner, self.shape))
            for corner in ([part.start for part in box], [part.stop - 1 for part in box])
        )
        if last - first >= _LONGEST_READ:  # Mostly the gaps between the wanted elements.
            axis = next(at for at, size in enumerate(extent) if size > 1)
            start, stop = box[axis].start, box[axis].stop
            halves = slice(start, (start + stop) // 2), slice((start + stop) // 2, stop)
            boxes = ((*box[:axis], half, *box[axis + 1 :]) for half in halves)
            return np.concatenate(list(map(self._fetch, boxes)), axis)
        strides = [math.prod(self.shape[at + 1 :]) * self.dtype.itemsize for at in range(len(box))]
        run = self._elements(first, last + 1 - first)
        return np.ndarray(extent, self.dtype, run.view(np.uint8), 0, strides)

    def _elements(self, first: int, count: int) -> Array:
        size = self.dtype.itemsize
        return self.read_bytes(self.offset + first * size, count * size).view(self.dtype)
