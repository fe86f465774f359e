"""The cells of a slice: its own values where there is room for all, and else pooled ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbviz.protocol import Request
from nbviz.tensors.cards.explorer.reading import Reading
from nbviz.tensors.dtypes import kind_of, magnitude, widen
from nbviz.tensors.errors import TensorIndexError
from nbviz.tensors.layout import Band, Layout
from nbviz.tensors.source import Array, Box, Index
from nbviz.tensors.stats.pooling import Extremes

MOST_CELLS = 1 << 24
"""More than a screen has pixels."""

Cells = dict[str, Array]


class Span(NamedTuple):
    axis: int
    """-1 for the rows of a vector."""
    start: int
    stop: int
    step: int


@dataclass(frozen=True)
class Slice:
    region: Box
    spans: tuple[Span, Span]
    """Of rows and of columns."""

    @staticmethod
    def asked(request: Request, shape: Index) -> Slice:
        match request:
            case {"index": [*index], "spans": [[_, _, _, _] as rows, [_, _, _, _] as columns]} if (
                len(index) == len(shape) and all(type(n) is int for n in (*index, *rows, *columns))
            ):
                spans = Span(*rows), Span(*columns)
                parts = {-1: slice(0, 1)} | {
                    axis: slice(at, at + 1) for axis, at in enumerate(index)
                }
                parts |= {span.axis: slice(span.start, span.stop) for span in spans}
                sizes = {-1: 1} | dict(enumerate(shape))
                fits = all(0 <= p.start < p.stop <= sizes.get(at, 0) for at, p in parts.items())
                if fits and spans[0].axis != spans[1].axis and min(rows[3], columns[3]) > 0:
                    return Slice(tuple(parts[axis] for axis in range(len(shape))), spans)
        raise TensorIndexError(f"a tensor of shape {shape} has no slice {dict(request)!r}")

    def read(self, reading: Reading, center: float) -> Cells:
        # In the order of memory, since turning the cells is cheaper than turning the values.
        first, second = sorted(self.spans)
        sizes = (1, first.stop - first.start, second.stop - second.start)
        layout = Layout(sizes, ((0,), (1,), (2,)), (1, first.step, second.step))
        if math.prod(layout.grid) > MOST_CELLS:
            raise TensorIndexError(f"a slice may have at most {MOST_CELLS:,} cells")
        if layout.steps == (1, 1, 1):
            cells = exact_cells(reading.gather(self.region))
        else:
            with np.errstate(all="ignore"):
                cells = self._pooled(reading, layout, (first.axis, second.axis), center)
        is_turned = first is not self.spans[0]
        grids = {name: array.reshape(layout.grid[1:]) for name, array in cells.items()}
        return {name: grid.T if is_turned else grid for name, grid in grids.items()}

    def _pooled(self, reading: Reading, layout: Layout, axes: Index, center: float) -> Cells:
        extremes, is_masked = Extremes(layout), False
        for corner, piece in reading.pieces(self.region):
            rows, columns = (1 if axis < 0 else piece.shape[axis] for axis in axes)
            top, left = (0 if axis < 0 else corner[axis] for axis in axes)
            band = Band((), (0, top, left), (1, rows, columns))
            if not piece.flags.c_contiguous:  # Reordering is much faster once it is in cache.
                piece = piece.copy(order="K")
            raw = np.ma.getdata(piece).reshape(band.extent)
            is_masked = isinstance(piece, np.ma.MaskedArray)
            mask = np.ma.getmaskarray(piece).reshape(band.extent) if is_masked else None
            extremes.add(
                band, magnitude(raw) if kind_of(raw.dtype) == "complex" else widen(raw), mask
            )
        low, high = extremes.low, extremes.high
        cells = {"values": np.where(low * 0.5 + high * 0.5 < center, low, high)}
        return cells | {"blank": (low > high).view(np.uint8)} if is_masked else cells


def exact_cells(array: Array) -> Cells:
    """In dtypes that JavaScript has."""
    raw = np.ma.getdata(array)
    if kind_of(raw.dtype) == "complex":
        raw = raw.astype(np.complex64 if raw.itemsize <= 8 else np.complex128)
        cells = {"values": raw.real, "imaginary": raw.imag}
    else:
        cells = {"values": widen(raw)}
    if isinstance(array, np.ma.MaskedArray):
        cells["blank"] = np.ma.getmaskarray(array).view(np.uint8)
    return cells
