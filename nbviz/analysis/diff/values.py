"""Compare two weights or two traced values, by the best means that both allow."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbviz.analysis.diff.arrays import (
    Axes,
    Sketches,
    aligned,
    elements,
    has_elements,
    is_one_live_array,
    long_axes,
    real,
    recorded_sketch,
    sketched,
    stored_elements,
)
from nbviz.analysis.diff.elementwise import are_equal, by_elements
from nbviz.analysis.diff.estimate import SKETCH_ROUNDING, by_sketches
from nbviz.analysis.diff.gap import Gap
from nbviz.analysis.diff.tolerance import Tolerance
from nbviz.ir import Var
from nbviz.tensors import Summary, format_shape
from nbviz.tensors.source import Values
from nbviz.tensors.stats.sketch import checksum_of


class Verdict(NamedTuple):
    """Whether two weights differ."""

    differs: bool
    is_exact: bool = True
    """Whether a difference in one bit would have been seen."""
    is_live: bool = False
    """Whether both sides read one array that can change, so that agreeing would mean nothing."""


def compare_stored(
    before: Var, after: Var, axes: Axes = None, sketches: Sketches | None = None
) -> Verdict | None:
    """`None` if it cannot be told. `sketches` may hold checksums that save reading again."""
    first, second = ((sketches or Sketches()).get(var) for var in (before, after))
    before, after = real(before), real(after)
    # A summary stays as it was taken, while a live weight may have been trained since.
    if axes is None and recorded_sketch(before) and recorded_sketch(after):
        return _by_summaries(before, after, axes)
    if before.measurement or after.measurement:
        is_same = first and second and first.checksum == second.checksum
        if before.dtype == after.dtype and (is_same or _checksums_agree(before, after, axes)):
            return Verdict(False)
    old = stored_elements(before) if has_elements(after) else None
    new = None if old is None else stored_elements(after)
    if old is not None and new is not None and is_one_live_array(before, after, (old, new)):
        verdict = _by_summaries(before, after, axes) if before.is_summarized else None
        return verdict if verdict and verdict.differs else Verdict(False, is_live=True)
    if arrays := (_fitted(old, new, axes) or _both_elements(before, after, axes)):
        return Verdict(not are_equal(*arrays))
    return _by_summaries(before, after, axes)


def movement(before: Var, after: Var, axes: Axes) -> Gap | None:
    """How far a weight has moved, and where."""
    before, after = real(before), real(after)
    arrays = _both_elements(before, after, axes)
    if arrays and not is_one_live_array(before, after, arrays):
        is_text = getattr(getattr(arrays[0], "dtype", None), "kind", "") in ("O", "S", "U")
        return None if is_text or before.size != after.size else by_elements(*arrays, None)
    old, new = sketched(before), sketched(after)
    if arrays or old is None or new is None or old.sketch is None or before.size != after.size:
        return None
    return by_sketches(old, new, axes, (0, 0), strict=False)


def compare_traced(
    before: Var, after: Var, axes: Axes, tolerance: Tolerance, *, strict: bool
) -> Gap | None:
    """`None` if they cannot be compared. Unless `strict`, all fills of masks are alike."""
    before, after = real(before), real(after)
    old, new = before.summary, after.summary
    if old is None or new is None or old.info.absent or new.info.absent:
        return None
    if old.shape != new.shape and not 0 < _size(old) == _size(new):
        shapes = f"{format_shape(old.shape)} → {format_shape(new.shape)}"
        return Gap(math.inf, 0.0, None, excess=f"its shape is {shapes}")
    if 0 in old.shape:
        return Gap()
    if axes is None and old.sketch and new.sketch and _are_identical(old, new):
        return Gap()
    limits = tolerance.limits(old, new)
    if arrays := _both_elements(before, after, axes):
        gap: Gap | None = by_elements(*arrays, limits, strict=strict)
    else:
        gap = by_sketches(old, new, axes, limits, strict=strict)
    if gap and gap.excess and old.nan != new.nan:
        return replace(gap, relative=math.inf, cosine=0.0)
    return gap


def _size(summary: Summary) -> int:
    return math.prod(dim or 0 for dim in summary.shape)


def _are_identical(old: Summary, new: Summary) -> bool:
    assert old.sketch and new.sketch
    # Equal bytes can be other numbers in another dtype.
    return old.sketch.checksum == new.sketch.checksum and (old.min, old.max) == (new.min, new.max)


def _checksums_agree(before: Var, after: Var, axes: Axes) -> bool:
    """Whether the side that has elements, laid out as the other, has the other's checksum."""
    if before.measurement is None or after.read is None:
        before, after, axes = after, before, axes and tuple(np.argsort(axes).tolist())
    sketch, values = recorded_sketch(before), stored_elements(after)
    if sketch is None or values is None or before.size != after.size:
        return False
    return checksum_of(aligned(values, axes, sketch.shape)) == sketch.checksum


def _both_elements(before: Var, after: Var, axes: Axes) -> tuple[Values, Values] | None:
    old = elements(before) if has_elements(after) else None
    return None if old is None else _fitted(old, elements(after), axes)


def _fitted(old: Values | None, new: Values | None, axes: Axes) -> tuple[Values, Values] | None:
    if old is None or new is None:
        return None
    is_fit = math.prod(old.shape) == math.prod(new.shape) > 0
    return old, aligned(new, axes, old.shape) if is_fit else new


def _by_summaries(before: Var, after: Var, axes: Axes) -> Verdict | None:
    old, new = sketched(before), sketched(after)
    if old is None or new is None or old.info.absent or new.info.absent:
        return None
    if before.size != after.size or before.size == 0:
        return Verdict(long_axes(old.shape) != long_axes(new.shape))
    if old.sketch and new.sketch and axes is None:
        if _are_identical(old, new):
            return Verdict(False)
        if old.dtype == new.dtype:
            return Verdict(True)
    if arrays := (before.read is None or after.read is None) and _both_elements(
        before, after, axes
    ):
        return Verdict(not are_equal(*arrays))
    gap = by_sketches(old, new, axes, (0, 0), strict=True)
    if gap is None:  # Of a sparse tensor there are only statistics.
        return Verdict(False, is_exact=False)
    return Verdict(bool(gap.excess) or gap.relative > SKETCH_ROUNDING, is_exact=False)
