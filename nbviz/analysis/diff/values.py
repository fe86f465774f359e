"""Compare two tensors a band at a time, or else their summaries."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from nbviz.errors import NbvizError
from nbviz.formatting import digits_between, format_index
from nbviz.ir import Var
from nbviz.tensors import Summary, format_number, format_shape
from nbviz.tensors.adapters import open_tensor
from nbviz.tensors.dtypes import kind_of, widen
from nbviz.tensors.layout import choose_layout
from nbviz.tensors.source import Array, Box, Values, read

DEFAULT_RTOL = {
    "float64": 1e-10,
    "complex128": 1e-10,
    "float32": 3e-5,
    "complex64": 3e-5,
    "float16": 1e-2,
    "bfloat16": 5e-2,
}
SMALL_FLOAT_RTOL = 0.25
_SAMPLE = 64


@dataclass(frozen=True)
class Tolerance:
    """Values agree where `|after − before| ≤ atol + rtol × |before|`."""

    rtol: float | None = None
    """`None` suits the coarser of the two dtypes."""
    atol: float | None = None
    """`None` is `rtol` times the typical size of the tensor's values."""

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not (isinstance(value, Real) and 0 <= value < math.inf):
                raise NbvizError(f"{name} must be a finite number, zero or more, not {value!r}")

    def limits(self, before: Summary, after: Summary) -> tuple[float, float]:
        rtol = self._rtol(before, after)
        return rtol, rtol * _typical_size(before) if self.atol is None else self.atol

    def text(self, pairs: Iterable[tuple[Summary, Summary]]) -> str:
        """The limits for these pairs. A default `atol` as a number would tell of the values."""
        rtols = sorted({self._rtol(*pair) for pair in pairs})
        rtol = " or ".join(f"{rtol:g}" for rtol in rtols) + " (by dtype)" * (len(rtols) > 1)
        atol = "rtol × each tensor's typical size" if self.atol is None else f"{self.atol:g}"
        return f"rtol {rtol} and atol {atol}"

    def _rtol(self, before: Summary, after: Summary) -> float:
        if self.rtol is not None:
            return self.rtol
        return max(_default_rtol(before.dtype), _default_rtol(after.dtype))


class Verdict(NamedTuple):
    by_element: bool
    difference: str | None
    """How the values differ, for people. `None` if they agree."""
    is_live: bool = False
    """Whether both sides read one array that can change, so that agreeing would mean nothing."""


def compare_stored(before: Var, after: Var) -> Verdict | None:
    """Whether two weights are exactly equal. `None` if that cannot be told."""
    arrays = _arrays(before, after)
    is_live = arrays is not None and _is_one_live_array(before, after, arrays)
    # A summary stays as it was taken, while a live weight may have been trained since.
    if before.is_summarized and (after.is_summarized or is_live):
        verdict = _by_summaries(before, after, Tolerance(0, 0))
        if verdict is not None and verdict.difference:
            return verdict
    if is_live:
        return Verdict(False, None, is_live=True)
    if arrays:
        bands = _bands(*arrays)
        is_same = arrays[0].shape == arrays[1].shape and all(_same(a, b).all() for _, a, b in bands)
        return Verdict(True, None if is_same else "the values differ")
    return _by_summaries(before, after, Tolerance(0, 0))


def compare_traced(before: Var, after: Var, tolerance: Tolerance) -> Verdict | None:
    """Whether two values of a run agree. `None` if either was not recorded."""
    old, new = before.summary, after.summary
    is_alike = old and new and old.kind and new.kind and old.shape == new.shape
    if old and new and is_alike and (arrays := _arrays(before, after)):
        return Verdict(True, _element_difference(*arrays, *tolerance.limits(old, new)))
    return _by_summaries(before, after, tolerance)


def fingerprint(var: Var) -> Hashable:
    """A few of the values: equal for equal weights, and seldom for others. `None` if unknown."""
    values = _array(var)
    if values is None:
        summary = var.summary if var.is_summarized else None
        return None if summary is None or summary.min is None else (summary.min, summary.max)
    box = [slice(dim // 2, dim // 2 + 1) for dim in values.shape[:-1]]
    box += [slice(0, min(dim, _SAMPLE)) for dim in values.shape[-1:]]
    return values.shape, read(values, tuple(box)).tobytes()


def _array(var: Var) -> Values | None:
    if var.read is None:
        return None
    try:
        if type(array := var.read()) is np.ndarray:
            return array
        source = open_tensor(array)
    except NbvizError:
        return None
    return None if source.scattered else source.values


def _arrays(before: Var, after: Var) -> tuple[Values, Values] | None:
    old = _array(before) if after.read else None
    new = None if old is None else _array(after)
    return None if old is None or new is None else (old, new)


def _is_one_live_array(before: Var, after: Var, arrays: tuple[Values, Values]) -> bool:
    first, second = before.read, after.read
    if first is None or second is None:
        return False
    if isinstance(first, partial) and isinstance(second, partial):
        # These readers copy on each call, so only their source can tell.
        return first.func is second.func and all(
            a is b or (isinstance(a, str) and a == b)
            for a, b in zip(first.args, second.args, strict=False)
        )
    old, new = arrays
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        is_one = old.ctypes.data == new.ctypes.data and old.strides == new.strides
    else:
        is_one = first() is second()
    # JAX's arrays, which have `at`, never change.
    return is_one and old.shape == new.shape and 0 not in old.shape and not hasattr(first(), "at")


def _bands(before: Values, after: Values) -> Iterator[tuple[Box, Array, Array]]:
    if math.prod(before.shape):
        for band in choose_layout(before.shape, 1, ()).bands():
            old, new = (_numbers(read(values, band.box)) for values in (before, after))
            yield band.box, old, new


def _numbers(band: Array) -> Array:
    flat = np.ravel(band)
    return flat if kind_of(flat.dtype) in ("complex", None) else widen(flat)


def _same(before: Array, after: Array) -> Array:
    same: Array = before == after
    return same if same.all() else same | ((before != before) & (after != after))


def _excess(before: Array, after: Array, rtol: float, atol: float) -> Array:
    """By how much each element passes the tolerance. Zero or less where it does not."""
    wide = np.result_type(before, after, np.float64)
    with np.errstate(all="ignore"):
        gap = np.abs(np.subtract(after, before, dtype=wide))
        if before.dtype.kind in "iu" and after.dtype.kind in "iu":
            gap = np.maximum(gap, 1)  # Large integers that differ can be the same float.
        excess = gap - (atol + rtol * np.abs(before.astype(wide)))
    return np.where(_same(before, after), 0, np.nan_to_num(excess, nan=math.inf))


def _element_difference(before: Values, after: Values, rtol: float, atol: float) -> str | None:
    count, most, worst = 0, 0.0, ""
    for box, old, new in _bands(before, after):
        if _same(old, new).all():
            continue
        excess = _excess(old, new, rtol, atol)
        count += int(np.count_nonzero(excess > 0))
        if excess[at := int(excess.argmax())] > most:
            inside = np.unravel_index(at, [part.stop - part.start for part in box])
            index = format_index(part.start + int(i) for part, i in zip(box, inside, strict=True))
            most, worst = excess[at], f"{_became(old.item(at), new.item(at))} at {index}"
    if not count:
        return None
    size, limits = math.prod(before.shape), _limits_text(rtol, atol)
    return (
        f"{count:,} of {size:,} values differ {limits}; the worst is {worst.removesuffix(' at []')}"
    )


def _by_summaries(before: Var, after: Var, tolerance: Tolerance) -> Verdict | None:
    old, new = before.summary, after.summary
    if old is None or new is None or old.info.absent or new.info.absent:
        return None
    return Verdict(False, _summary_difference(old, new, tolerance))


def _summary_difference(old: Summary, new: Summary, tolerance: Tolerance) -> str | None:
    if old.shape != new.shape:
        return f"its shape is {format_shape(old.shape)} → {format_shape(new.shape)}"
    for name, field in (("NaN", "nan"), ("+inf", "posinf"), ("−inf", "neginf")):
        if (counts := (getattr(old, field), getattr(new, field)))[0] != counts[1]:
            return f"its count of {name} is {counts[0]:,} → {counts[1]:,}"
    rtol, atol = tolerance.limits(old, new)
    # Errors within `rtol` move a mean or std by this much at most; so does the order of a sum.
    drift = max(rtol, 1e-12) * math.hypot(old.mean or 0, old.std or 0)
    for name in ("min", "max", "mean", "std") if old.finite and new.finite else ():
        first, second = getattr(old, name), getattr(new, name)
        if abs(second - first) > atol + (drift if name in ("mean", "std") else rtol * abs(first)):
            return f"its {name} is {_became(first, second)}, {_limits_text(rtol, atol)}"
    if (cells := _comparable_cells(old, new)) and (_excess(*cells, rtol, atol) > 0).any():
        return f"its statistics agree, but its heatmap differs {_limits_text(rtol, atol)}"
    return None


def _comparable_cells(old: Summary, new: Summary) -> tuple[Array, Array] | None:
    """The overviews tell apart what statistics cannot, such as the same values in another order."""
    first, second = old.overview, new.overview
    if first is None or second is None or first.blank is not None or second.blank is not None:
        return None
    if first.layout != second.layout:
        return None
    cells = _numbers(first.cells), _numbers(second.cells)
    if first.layout.steps == (1, 1, 1):
        return cells
    # A cell holds its value farthest from the center, and rounding may tip a tie in sign.
    return (np.abs(cells[0]), np.abs(cells[1])) if first.center == second.center == 0 else None


def _default_rtol(dtype: str) -> float:
    return DEFAULT_RTOL.get(dtype, SMALL_FLOAT_RTOL if dtype.startswith("float") else 0)


def _typical_size(summary: Summary) -> float:
    """The root mean square, as far as most values bear it out: outliers and masks do not count."""
    return min(math.hypot(summary.mean or 0, summary.std or 0), 4 * summary.typical)


def _became(before: complex, after: complex) -> str:
    digits = digits_between(*sorted((before.real, after.real)))
    return f"{format_number(before, digits)} → {format_number(after, digits)}"


def _limits_text(rtol: float, atol: float) -> str:
    return f"beyond rtol {rtol:g} and atol {atol:.2g}"
