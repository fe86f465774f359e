"""The lowest and highest value in each cell of the picture."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nbviz.tensors.layout import Band, Layout, Triple
from nbviz.tensors.source import Array

_LONG = 48
"""Below this many values in a run, numpy spends its time between the runs."""
_JOINED = 8192


class Extremes:
    """Gathers bands into cells. NaN wins every comparison, so no cell loses one."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.low: Array = np.empty(0)
        self.high: Array = self.low
        """Below `low` in a cell that has no values."""

    def add(self, band: Band, values: Array, mask: Array | None) -> tuple[Any, Any]:
        """Take in one band, and return its own lowest and highest value."""
        low = high = values
        if mask is not None:
            bottom, top = _ends(values)
            low, high = np.where(mask, top, values), np.where(mask, bottom, values)
        steps = self._layout.steps
        low = _pool(np.minimum, low, band.corner, steps)
        high = _pool(np.maximum, high, band.corner, steps)
        if band is self._layout.whole:
            self.low, self.high = low, high
        else:
            if not self.low.size:
                bottom, top = _ends(values)
                self.low = np.full(self._layout.grid, top, values.dtype)
                self.high = np.full(self._layout.grid, bottom, values.dtype)
            cells = tuple(
                slice(start // step, start // step + count)
                for start, step, count in zip(band.corner, steps, low.shape, strict=True)
            )
            np.minimum(self.low[cells], low, out=self.low[cells])
            np.maximum(self.high[cells], high, out=self.high[cells])
        return low.item(low.argmin()), high.item(high.argmax())


def _ends(values: Array) -> tuple[float, float]:
    if values.dtype.kind == "f":
        return -np.inf, np.inf
    limits = np.iinfo(values.dtype)
    return limits.min, limits.max


def _pool(pick: np.ufunc, values: Array, corner: Triple, steps: Triple) -> Array:
    for axis, step in enumerate(steps):
        length = values.shape[axis]
        if step == 1 or length == 1:
            continue
        head = -corner[axis] % step
        run = math.prod(values.shape[axis + 1 :]) if axis < 2 else length
        if (head or step) >= length and run >= _LONG:
            values = pick.reduce(_fewer_rows(pick, values, axis), axis, keepdims=True)
        elif axis < 2 and run >= _LONG:
            values = _pool_long_rows(pick, values.swapaxes(0, axis), head, step).swapaxes(0, axis)
        elif (axis < 2 or step < _LONG) and values.size // length >= _LONG:
            rows = values.swapaxes(0, axis).copy()
            values = _pool_long_rows(pick, rows, head, step).swapaxes(0, axis)
        else:
            starts = np.arange(head - step if head else 0, length, step)
            starts[0] = 0
            values = pick.reduceat(values, starts, axis)
    return values


def _fewer_rows(pick: np.ufunc, values: Array, axis: int) -> Array:
    """The same extremes in fewer rows: numpy pays for each row, so many go as one long one."""
    facets, rows, width = values.shape
    joined = _JOINED // width
    if axis != 1 or joined < 2 or rows < 4 * joined:
        return values
    whole = rows - rows % joined
    body = pick.reduce(values[:, :whole].reshape(facets, -1, joined * width), 1)
    return np.concatenate([body.reshape(facets, joined, width), values[:, whole:]], 1)


def _pool_long_rows(pick: np.ufunc, rows: Array, head: int, step: int) -> Array:
    """Like `reduceat` on the first axis, but with vector instructions along the rows."""
    head = min(head, len(rows))
    tail = len(rows) - (len(rows) - head) % step
    parts = [pick.reduce(rows[head:tail].reshape(-1, step, *rows.shape[1:]), 1)]
    if head:
        parts.insert(0, pick.reduce(rows[:head], 0, keepdims=True))
    if tail < len(rows):
        parts.append(pick.reduce(rows[tail:], 0, keepdims=True))
    pooled: Array = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return pooled
