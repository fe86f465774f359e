"""A few numbers from which the distance between two tensors can be estimated, and a checksum."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache, reduce

import numpy as np
from xxhash import xxh3_64

from nbviz.tensors.dtypes import kind_of, widen
from nbviz.tensors.layout import choose_layout
from nbviz.tensors.source import Array, Box, Index, Values, read
from nbviz.tensors.stats.outliers import LOW_FILL

BUCKETS = 127
"""A prime, so that an error in one channel of 384 or 4096 spreads over all the buckets."""
KEPT_WHOLE = 4096
"""A tensor with at most this many elements is its own sketch."""
_ROWS = 1031
_PERIOD = _ROWS * BUCKETS
_SURELY_A_FILL = -1e9


class Sketch:
    """Linear in the values, and dependent on their positions. Add them in row-major order."""

    def __init__(self, shape: Index) -> None:
        self.shape = shape
        self.elements: Array | None = None
        """All values of a small tensor."""
        self.has_fills = False
        """Whether some values were replaced, as `tamed` does."""
        self.checksum = 0
        self._hash = xxh3_64()
        self._size, self._seen = math.prod(shape), 0
        self._buckets: Array | None = None
        self._sides: tuple[Array, Array] | None = None

    def add(self, flat: Array, low: float, high: float) -> None:
        """Take in the next `numbers`, whose extremes are `low` and `high`."""
        self._hash.update(flat.data)
        if flat.size == self._size <= KEPT_WHOLE:
            self.elements = flat.reshape(self.shape).copy()
        else:
            self._project(flat, low, high)
        self._seen += flat.size
        if self._seen == self._size:
            self.checksum = self._hash.intdigest()
            del self._hash

    @cached_property
    def buckets(self) -> Array:
        """The values times fixed random signs, summed by position. A reshape leaves it alone."""
        if self.elements is not None:
            self._seen, flat = 0, self.elements.ravel()
            with np.errstate(all="ignore"):
                self._project(flat, *extremes(flat))
        assert self._buckets is not None
        return self._buckets

    @cached_property
    def profiles(self) -> list[Array] | None:
        """For each axis longer than 1, a weighted sum over the others. Transposing reorders them.

        Each has about the norm of the tensor. `None` for a vector or a very narrow tensor.
        """
        self.buckets  # noqa: B018 (a small tensor is projected only now)
        if self._sides is None or (split := _split(self.shape)) is None:
            return None
        return [
            side.reshape(dims).swapaxes(0, axis).reshape(dims[axis], -1).astype(float)
            @ _weights(_without(dims, axis))
            for side, dims in zip(self._sides, split, strict=True)
            for axis in range(len(dims))
        ]

    def _project(self, flat: Array, low: float, high: float) -> None:
        if flat.dtype.kind == "c":
            flat = flat.real + math.sqrt(0.5) * flat.imag
        is_wide = flat.dtype.itemsize > 4 or flat.dtype.kind != "f" or self.elements is not None
        if (replaced := tamed(flat, low, high)) is not flat:
            self.has_fills, flat = True, replaced
            low, high = extremes(flat)
        if is_wide or max(-low, high) > 1e30:
            flat = flat.astype(float, copy=False)
        buckets = _bucketed(flat, self._seen)
        self._buckets = buckets if self._buckets is None else self._buckets + buckets
        if (split := _split(self.shape)) is None:
            return
        down, across = _weights(split[0]), _weights(split[1])
        if flat.size == self._size:
            matrix = flat.reshape(down.size, -1)
            self._sides = matrix @ across, down @ matrix
            return
        self._sides = self._sides or (np.zeros(down.size), np.zeros(across.size))
        row, column = divmod(self._seen, across.size)
        matrix = flat.reshape(-1, min(flat.size, across.size))
        rows, columns = slice(row, row + len(matrix)), slice(column, column + matrix.shape[1])
        self._sides[0][rows] += matrix @ across[columns]
        self._sides[1][columns] += down[rows] @ matrix


def sketch_of(values: Values) -> Sketch:
    """The sketch of a tensor of numbers that is not empty, in a pass of its own."""
    sketch = Sketch(values.shape)
    with np.errstate(all="ignore"):
        for _, flat in in_order(values):
            sketch.add(flat, *extremes(flat))
    return sketch


def checksum_of(values: Values) -> int:
    """The checksum that the sketch of these values has."""
    digest = xxh3_64()
    for _, flat in in_order(values):
        digest.update(flat.data)
    return digest.intdigest()


def in_order(values: Values) -> Iterator[tuple[Box, Array]]:
    """The `numbers` of each band, in row-major order."""
    if math.prod(values.shape):
        for band in choose_layout(values.shape, 1, ()).bands():
            yield band.box, numbers(read(values, band.box))


def numbers(band: Array) -> Array:
    """Flat and contiguous, in a dtype that numpy computes with. A masked value counts as zero."""
    flat = np.ravel(band if type(band) is np.ndarray else np.ma.filled(band, 0))
    kind = kind_of(flat.dtype)
    return flat if kind is None else flat.astype(complex) if kind == "complex" else widen(flat)


def extremes(flat: Array) -> tuple[float, float]:
    if flat.dtype.kind == "c":
        return 0.0, float(np.abs(flat).max())
    return flat.min().item(), flat.max().item()


def tamed(flat: Array, low: float, high: float) -> Array:
    """The array itself, or a copy with small marks for NaN, infinities and the fills of masks.

    They would drown all other values. Every fill gets one mark, since frameworks choose freely.
    """
    if flat.dtype.kind != "f" or (low > LOW_FILL and high < math.inf):
        return flat
    if not (math.isfinite(low) and math.isfinite(high)):
        flat = np.nan_to_num(flat, nan=3, posinf=2, neginf=-1)
        low, high = extremes(flat)
    if low > LOW_FILL or _SURELY_A_FILL < high <= LOW_FILL or 20 * high > -low:
        return flat
    is_fill = flat <= LOW_FILL
    rest = np.where(is_fill, -1, flat)
    mildest = np.where(is_fill, flat, low).max()
    return rest if 20 * float(np.abs(rest).max()) < -mildest else flat


def _bucketed(flat: Array, offset: int) -> Array:
    signs, buckets = _signs(), np.zeros(BUCKETS)
    while flat.size:
        period, start = divmod(offset, _PERIOD)
        row, column = divmod(start, BUCKETS)
        rows = 0 if column else min(flat.size // BUCKETS, _ROWS - row)
        count = rows * BUCKETS or min(flat.size, BUCKETS - column)
        places = slice(column, column + count)
        if rows:
            part = np.einsum("ij,ij->j", flat[:count].reshape(rows, -1), signs[row : row + rows])
        else:
            part = flat[:count] * signs[row, places]
        # Without signs of its own, each period would add the same for an error that is constant.
        buckets[places] += part * signs[period % _ROWS, places] if period else part
        flat, offset = flat[count:], offset + count
    return buckets


@cache
def _signs() -> Array:
    bits = np.random.default_rng(0).integers(2, size=(_ROWS, BUCKETS), dtype=np.int8)
    return (2 * bits - 1).astype(np.float32)


@lru_cache(maxsize=1024)
def _split(shape: Index) -> tuple[Index, Index] | None:
    """The axes longer than 1, as the rows and the columns of the squarest matrix."""
    dims = tuple(dim for dim in shape if dim > 1)
    splits = [(dims[:at], dims[at:]) for at in range(1, len(dims))]
    best = min(splits, key=lambda split: sum(map(math.prod, split)), default=None)
    if best is None or sum(map(math.prod, best)) > max(1 << 16, math.prod(dims) // 64):
        return None
    return best


def _without(dims: Index, axis: int) -> Index:
    """The other axes, as they lie once this one has changed places with the first."""
    return (*dims[1:axis], dims[0], *dims[axis + 1 :]) if axis else dims[1:]


@lru_cache(maxsize=256)
def _weights(dims: Index) -> Array:
    """A product of one factor for each axis, which depends only on that axis's length."""
    return reduce(np.multiply.outer, map(_factor, dims), np.ones(1, np.float32)).ravel()


@lru_cache(maxsize=256)
def _factor(length: int) -> Array:
    random = np.random.default_rng(length)
    factor = random.choice([-1, 1], length) * random.uniform(0.8, 1.2, length)
    factor -= factor.mean()
    # Its sum is the root of its length, so that a constant counts for as much as noise.
    factor *= math.sqrt(length - 1) / np.linalg.norm(factor)
    return np.asarray(factor + length**-0.5, np.float32)
