"""Compare two tensors by their summaries alone."""

from __future__ import annotations

import math

import numpy as np

from nbviz.analysis.diff.arrays import Axes
from nbviz.analysis.diff.elementwise import excess_of
from nbviz.analysis.diff.gap import Gap, became, beyond, norm, place, relative_and_cosine
from nbviz.analysis.diff.nearest import vectors
from nbviz.analysis.diff.tolerance import typical_size
from nbviz.tensors import Summary
from nbviz.tensors.source import Array
from nbviz.tensors.stats.sketch import Sketch, numbers

SKETCH_ROUNDING = 2e-6
"""The relative distance that summing in float32 can put between the sketches of equal values."""
_MARGIN = 1.3
"""A distance is seldom overestimated by more."""
_TAIL = 6
"""Standard deviations that noise does not reach."""


def by_sketches(
    old: Summary, new: Summary, axes: Axes, limits: tuple[float, float], *, strict: bool
) -> Gap | None:
    """Only what cannot come from differences within the limits is called a difference."""
    excess = _statistics(old, new, *limits) if strict or old.nan != new.nan else None
    first, second = old.sketch, new.sketch
    if first is None or second is None:
        return Gap(math.inf, 0.0, None, "", False, excess) if excess else None
    with np.errstate(all="ignore"):
        before, after = vectors(first, second, axes)
        size, gap = _size(old, before), np.abs(after - before)
        distance, where = norm(gap), _where(first, second, axes)
    rtol, atol = limits
    count = math.prod(first.shape)
    is_exact = axes is None and old.dtype == new.dtype != "float32"
    blur = 0 if is_exact else SKETCH_ROUNDING * size
    allowed = (atol * math.sqrt(count) + rtol * size) * _MARGIN * (1 if axes is None else 2)
    # A few elements that are far off stand out in their buckets.
    peak = float(gap.max() - 1.5 * _TAIL * np.median(gap)) - blur if axes is None else 0
    widest = atol + rtol * max(abs(old.min or 0), abs(old.max or 0))
    is_bitwise = axes is None and old.dtype == new.dtype and limits == (0, 0) and strict
    if not distance <= allowed + blur or peak > widest or is_bitwise:
        excess = excess or f"values{f' at {where}' * bool(where)} differ {beyond(*limits)}"
    if strict and axes is None and not excess and _heatmaps_differ(old, new, rtol, atol):
        excess = f"its heatmap differs {beyond(*limits)}"
    worst = max(peak, _TAIL * distance / math.sqrt(count))
    is_doubtful = worst > atol + rtol * typical_size(old) / 2
    relative, cosine = relative_and_cosine(norm(before), norm(after), distance)
    relative = distance / size if size and math.isfinite(relative) else relative
    norms = size, _size(new, after), distance
    return Gap(relative, cosine, None, where, False, excess, is_doubtful, norms, peak)


def _size(summary: Summary, vector: Array) -> float:
    is_plain = summary.sketch and not summary.sketch.has_fills and summary.kind != "complex"
    return (summary.norm if is_plain else None) or norm(vector)


def _where(first: Sketch, second: Sketch, axes: Axes) -> str:
    olds, news = first.profiles, second.profiles
    if olds is None or news is None:
        return ""
    news = news if axes is None else [news[axis] for axis in axes]
    if list(map(len, olds)) != list(map(len, news)):
        return ""
    return place(first.shape, [np.square(a - b) for a, b in zip(olds, news, strict=True)])


def _statistics(old: Summary, new: Summary, rtol: float, atol: float) -> str | None:
    for name, field in (("NaN", "nan"), ("+inf", "posinf"), ("−inf", "neginf")):
        if (counts := (getattr(old, field), getattr(new, field)))[0] != counts[1]:
            return f"its count of {name} is {counts[0]:,} → {counts[1]:,}"
    # Errors within `rtol` move a mean or std by this much at most; so does the order of a sum.
    drift = max(rtol, 1e-12) * math.hypot(old.mean or 0, old.std or 0)
    for name in ("min", "max", "mean", "std") if old.finite and new.finite else ():
        first, second = getattr(old, name), getattr(new, name)
        if abs(second - first) > atol + (drift if name in ("mean", "std") else rtol * abs(first)):
            return f"its {name} is {became(first, second)}, {beyond(rtol, atol)}"
    return None


def _heatmaps_differ(old: Summary, new: Summary, rtol: float, atol: float) -> bool:
    """Each cell is one element, so it shows small differences that outliers hide in a sketch."""
    first, second = old.overview, new.overview
    if first is None or second is None or first.blank is not None or second.blank is not None:
        return False
    if first.layout != second.layout or not first.center == second.center == 0:
        return False
    # A cell holds its value farthest from zero, and rounding may tip a tie in sign.
    cells = np.abs(numbers(first.cells)), np.abs(numbers(second.cells))
    return bool((excess_of(*cells, rtol, atol) > 0).any())
