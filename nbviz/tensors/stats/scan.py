"""The one pass over a tensor's values, in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from nbviz.progress import Progress
from nbviz.tensors.dtypes import Kind, kind_of, magnitude, widen
from nbviz.tensors.layout import Band, Layout
from nbviz.tensors.source import Array, Index, Values, read
from nbviz.tensors.stats.moments import Moments, widened
from nbviz.tensors.stats.pooling import Extremes
from nbviz.tensors.stats.sketch import Sketch, sketch_of

SAMPLE = 1 << 14
"""Up to this many values make the histogram. All else is exact."""

# Multiples of the golden ratio spread evenly and fall in step with no axis.
_SPREAD = np.arange(1, SAMPLE + 1) * ((math.sqrt(5) - 1) / 2) % 1


class Scan:
    """Counts, moments, a sample and the cells of the picture. Call with numpy's errors ignored."""

    def __init__(
        self, values: Values, layout: Layout, limit: int | None = None, *, sketches: bool = False
    ) -> None:
        self.kind: Kind | None = None
        self.seen = self.nan = self.posinf = self.neginf = self.zeros = self.masked = 0
        self.first_nonfinite: Index | None = None
        self.first_nan: Index | None = None
        self.argmin: Index | None = None
        self.argmax: Index | None = None
        self.sketch: Sketch | None = None
        self.moments = Moments()
        self.extremes = Extremes(layout)
        self._layout = layout
        self._samples: list[Array] = []
        self._total = math.prod(layout.sizes)
        if limit is not None:
            self._total = sum(math.prod(band.extent) for band in layout.bands(limit))
        if sketches and _is_row_major(layout):
            self.sketch = Sketch(layout.shape)
        with Progress("Reading a tensor", self._total) as progress:
            for band in layout.bands(limit):
                self._add(band, read(values, band.box))
                progress.advance(math.prod(band.extent))
        if sketches and self.sketch is None:
            self.sketch = sketch_of(values)

    def sorted_sample(self) -> Array:
        """All finite values of a small tensor, or a sample of those of a large one."""
        sample = np.concatenate(self._samples)
        if self.nan or self.posinf or self.neginf:
            sample = sample[np.isfinite(sample)]
        sample.sort()
        return sample

    def _add(self, band: Band, raw: Array) -> None:
        if not raw.flags.c_contiguous:  # Reordering is much faster once the band is in cache.
            raw = raw.copy(order="K")
        raw = raw.transpose(self._layout.order)
        mask = None
        if type(raw) is not np.ndarray:
            raw, mask = np.ma.getdata(raw), np.ma.getmaskarray(raw).reshape(band.extent)
        self.kind = kind_of(raw.dtype)
        raw = raw.reshape(band.extent)
        values = magnitude(raw) if self.kind == "complex" else widen(raw)
        flat = values.reshape(-1) if mask is None else values[~mask]
        wide = widened(flat)  # First: this slow step hides the wait for memory.
        low, high = self.extremes.add(band, values, mask)
        if self.sketch is not None and mask is None and self.kind != "complex":
            self.sketch.add(flat, low, high)
        else:
            self.sketch = None
        self._sample(flat)
        self.seen += values.size
        self.masked += values.size - flat.size
        if flat.size and not (math.isfinite(low) and math.isfinite(high)):
            flat = self._set_aside_nonfinite(band, values, flat, mask)
            if flat.size:
                wide, low, high = widened(flat), flat.min().item(), flat.max().item()
        if flat.size:
            is_whole = flat.size == values.size
            if low < self.moments.low:
                at = flat.argmin() if is_whole else _first_of(values, mask, low)
                self.argmin = self._index(band, int(at))
            if high > self.moments.high:
                at = flat.argmax() if is_whole else _first_of(values, mask, high)
                self.argmax = self._index(band, int(at))
            self.moments.add(flat, wide, low, high)
            if low <= 0 <= high:
                self.zeros += int(np.count_nonzero(flat == 0))

    def _index(self, band: Band, at: int) -> Index:
        """From a place in the band, as it was read, to a place in the tensor."""
        index = list(self._layout.order)
        for axis in reversed(self._layout.order):
            part = band.box[axis]
            at, inside = divmod(at, part.stop - part.start)
            index[axis] = part.start + inside
        return tuple(index)

    def _sample(self, flat: Array) -> None:
        if self._total > SAMPLE:
            start = self.seen * SAMPLE // self._total
            stop = (self.seen + flat.size) * SAMPLE // self._total
            flat = flat.take(_places(start, stop, flat.size))
        self._samples.append(flat)

    def _set_aside_nonfinite(
        self, band: Band, values: Array, flat: Array, mask: Array | None
    ) -> Array:
        """Count and locate NaN and inf, and return the other values."""
        finite: Array = flat[np.isfinite(flat)]
        nan, posinf = int(np.count_nonzero(np.isnan(flat))), int(np.count_nonzero(flat == np.inf))
        self.nan += nan
        self.posinf += posinf
        self.neginf += flat.size - finite.size - nan - posinf
        self.first_nonfinite = self._first(self.first_nonfinite, band, values, mask, _is_nonfinite)
        if nan:
            self.first_nan = self._first(self.first_nan, band, values, mask, np.isnan)
        return finite

    def _first(
        self,
        known: Index | None,
        band: Band,
        values: Array,
        mask: Array | None,
        test: Callable[[Array], Array],
    ) -> Index:
        """The earlier of `known` and the first place in the band that passes the test."""
        corner = tuple(part.start for part in band.box)
        if known is not None and known <= corner:
            return known
        found = test(values) if mask is None else test(values) & ~mask
        order = self._layout.order
        found = found.reshape([band.box[axis].stop - corner[axis] for axis in order])
        found = found.transpose([order.index(axis) for axis in range(len(order))])
        inside = np.unravel_index(found.argmax(), found.shape)
        first = tuple(start + int(place) for start, place in zip(corner, inside, strict=True))
        return min(first, known or first)


def _is_row_major(layout: Layout) -> bool:
    drawn = [axis for group in layout.groups for axis in group]
    return drawn == sorted(drawn)


def _first_of(values: Array, mask: Array | None, value: float) -> int:
    return int((values == value if mask is None else (values == value) & ~mask).argmax())


def _is_nonfinite(values: Array) -> Array:
    return ~np.isfinite(values)


@lru_cache(maxsize=16)
def _places(start: int, stop: int, size: int) -> Array:
    return (_SPREAD[start:stop] * size).astype(np.intp)
