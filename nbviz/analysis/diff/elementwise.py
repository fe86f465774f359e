"""Compare every element of two tensors, a band at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nbviz.analysis.diff.gap import Gap, became, beyond, norm, place, relative_and_cosine
from nbviz.formatting import format_index
from nbviz.tensors.source import Array, Box, Values
from nbviz.tensors.stats.sketch import extremes, in_order, tamed

_SAFE = 1e15
"""Sums of the squares of float32 numbers within this factor of 1 stay in range."""


def are_equal(before: Values, after: Values) -> bool:
    bands = _bands(before, after)
    return before.shape == after.shape and all(_same(old, new).all() for _, old, new in bands)


def by_elements(
    before: Values, after: Values, limits: tuple[float, float] | None, *, strict: bool = True
) -> Gap:
    """Without `limits`, it finds the rows that differ. Unless `strict`, all masks are alike."""
    norms, largest, where = [0.0, 0.0, 0.0], 0.0, ""
    count, most, worst = 0, 0.0, ""
    squares = {axis: np.zeros(dim) for axis, dim in enumerate(before.shape) if dim > 1}
    with np.errstate(all="ignore"):
        for box, raw_old, raw_new in _bands(before, after):
            old, new = (tamed(flat, *extremes(flat)) for flat in (raw_old, raw_new))
            is_plain = old is raw_old and new is raw_new and old.dtype.kind == "f"
            gap = np.subtract(new, old, dtype=np.result_type(old, new, np.float32))
            gap = np.abs(gap, out=None if gap.dtype.kind == "c" else gap)
            norms = list(map(math.hypot, norms, map(_norm, (old, new, gap))))
            if (peak := gap.item(at := int(gap.argmax()))) > largest:
                largest, where = peak, _index(box, at)
            if limits is None:
                _add_squares(squares, box, gap)
            elif peak > limits[1] / 2 or not is_plain:
                old, new = (raw_old, raw_new) if strict else (old, new)
                excess = excess_of(old, new, *limits)
                count += int(np.count_nonzero(excess > 0))
                if excess[at := int(excess.argmax())] > most:
                    most = excess[at]
                    worst = f"{became(old.item(at), new.item(at))} at {_index(box, at)}"
        if limits is None and largest:
            where = place(before.shape, list(squares.values())) or f"all over, most at {where}"
    text = None
    if count and limits:
        size, worst = math.prod(before.shape), worst.removesuffix(" at []")
        text = f"{count:,} of {size:,} values differ {beyond(*limits)}; the worst is {worst}"
    return Gap(
        *relative_and_cosine(*norms), largest, where, True, text, norms=tuple(norms), peak=largest
    )


def excess_of(before: Array, after: Array, rtol: float, atol: float) -> Array:
    """By how much each element passes the tolerance. Zero or less where it does not."""
    wide = np.result_type(before, after, np.float64)
    with np.errstate(all="ignore"):
        gap = np.abs(np.subtract(after, before, dtype=wide))
        if before.dtype.kind in "iu" and after.dtype.kind in "iu":
            gap = np.maximum(gap, 1)  # Large integers that differ can be the same float.
        excess = gap - (atol + rtol * np.abs(before.astype(wide)))
    excess[np.isnan(excess)] = math.inf
    return np.where(_same(before, after), 0, excess)


def _bands(before: Values, after: Values) -> Iterator[tuple[Box, Array, Array]]:
    for (box, old), (_, new) in zip(in_order(before), in_order(after), strict=True):
        yield box, old, new


def _same(before: Array, after: Array) -> Array:
    same: Array = before == after
    return same if same.all() else same | ((before != before) & (after != after))


def _norm(flat: Array) -> float:
    if flat.dtype.kind == "f" and 1 / _SAFE < (root := np.einsum("i,i", flat, flat) ** 0.5) < _SAFE:
        return float(root)
    return norm(flat.astype(np.result_type(flat, float))) if flat.any() else 0.0


def _index(box: Box, at: int) -> str:
    inside = np.unravel_index(at, [part.stop - part.start for part in box])
    return format_index(part.start + int(i) for part, i in zip(box, inside, strict=True))


def _add_squares(squares: dict[int, Array], box: Box, gap: Array) -> None:
    gap = np.square(gap, out=gap).reshape([part.stop - part.start for part in box])
    for axis, total in squares.items():
        total[box[axis]] += np.einsum(gap, range(gap.ndim), [axis])
