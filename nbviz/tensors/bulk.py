"""What most of a tensor's values are like. Each function takes sorted finite values."""

from __future__ import annotations

from bisect import bisect_left

from nbviz.tensors.source import Array

_LOW_FILL, _HIGH_FILL = -9000, 60_000
"""Masks are filled with −1e4 at the mildest, or with the largest number of a float dtype."""
_GAP = 20
_LEVELS = 3
"""Masks that are added up leave several fills."""


def without_fills(values: Array) -> slice:
    """Where the values lie that are not a mask's fill: one huge number, far from the rest."""
    start, stop = 0, values.size
    if stop and (high := values.item(-1)) >= _HIGH_FILL:
        below = int(values.searchsorted(values[-1]))
        if below and _GAP * abs(values.item(below - 1)) < high:
            stop = below
    after = 0
    for _ in range(_LEVELS):
        if after == stop or (fill := values.item(after)) > _LOW_FILL:
            break
        # A mask that was added to the scores leaves its fill a little uneven.
        after = int(values.searchsorted(values.dtype.type(0.98 * fill), "right"))
        if after >= stop:
            break
        near_top = values.item(after + (stop - 1 - after) * 9 // 10)
        if _GAP * max(-values.item(after), near_top) < -fill:
            start = after
    return slice(start, stop)


def median_magnitude(values: Array) -> float:
    """The lower median, without zeros. Zero for a lone value, which may be an outlier."""
    zero = values.dtype.type(0)
    negative = int(values.searchsorted(zero))
    zeros = int(values.searchsorted(zero, "right")) - negative
    if values.size - zeros < 2:
        return 0.0
    # The smaller half of the magnitudes is a window around zero, so nothing is sorted again.
    span = zeros + (values.size - zeros + 1) // 2
    item = values.item
    start = bisect_left(
        range(values.size - span), True, key=lambda at: -item(at) <= item(at + span)
    )
    return float(max(-item(start), item(start + span - 1)))
