"""What most of a tensor's values are like. Each function takes sorted finite values."""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from nbviz.tensors.source import Array

LOW_FILL, _HIGH_FILL = -9000, 60_000
"""Masks are filled with −1e4 at the mildest, or with the largest number of a float dtype."""
_GAP = 20
_LEVELS = 3
"""Masks that are added up leave several fills."""


def without_fills(array: Array) -> slice:
    """Where the values lie that are not a mask's fill: one huge number, far from the rest."""
    values = array.data  # Single values are read several times faster than from the array.
    start, stop = 0, len(values)
    if stop and (high := values[-1]) >= _HIGH_FILL:
        below = bisect_left(values, high)
        if below and _GAP * abs(values[below - 1]) < high:
            stop = below
    after = 0
    for _ in range(_LEVELS):
        if after == stop or (fill := values[after]) > LOW_FILL:
            break
        # A mask that was added to the scores leaves its fill a little uneven.
        after = bisect_right(values, 0.98 * fill)
        if after >= stop:
            break
        near_top = values[after + (stop - 1 - after) * 9 // 10]
        if _GAP * max(-values[after], near_top) < -fill:
            start = after
    return slice(start, stop)


def median_magnitude(array: Array) -> float:
    """The lower median, without zeros. Zero for a lone value, which may be an outlier."""
    values, size = array.data, array.size
    zeros = bisect_right(values, 0) - bisect_left(values, 0)
    if size - zeros < 2:
        return 0.0
    # The smaller half of the magnitudes is a window around zero, so nothing is sorted again.
    span = zeros + (size - zeros + 1) // 2
    start = bisect_left(range(size - span), 0, key=lambda at: values[at] + values[at + span])
    return float(max(-values[start], values[start + span - 1]))
