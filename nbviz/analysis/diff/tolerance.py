"""How far two values may lie apart."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from nbviz.errors import NbvizError
from nbviz.tensors import Summary

DEFAULT_RTOL = {
    "float64": 1e-10,
    "complex128": 1e-10,
    "float32": 3e-5,
    "complex64": 3e-5,
    "float16": 1e-2,
    "bfloat16": 5e-2,
}
SMALL_FLOAT_RTOL = 0.25
_EPSILON = {"float64": 2**-52, "float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}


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
        return rtol, rtol * typical_size(before) if self.atol is None else self.atol

    def text(self, pairs: Iterable[tuple[Summary, Summary]]) -> str:
        """The limits for these pairs. A default `atol` as a number would tell of the values."""
        rtols = sorted({self._rtol(*pair) for pair in pairs})
        rtols = [rtol for rtol in rtols if rtol] or rtols
        rtol = " or ".join(f"{rtol:g}" for rtol in rtols) + " (by dtype)" * (len(rtols) > 1)
        atol = "rtol × each tensor's typical size" if self.atol is None else f"{self.atol:g}"
        return f"rtol {rtol} and atol {atol}"

    def _rtol(self, before: Summary, after: Summary) -> float:
        if self.rtol is not None:
            return self.rtol
        return max(_default_rtol(before.dtype), _default_rtol(after.dtype))


def rounding(*dtypes: str | None) -> float:
    """The relative error of rounding once to the coarsest of these."""
    return max(_EPSILON.get(dtype or "", 0) for dtype in dtypes) / 4


def typical_size(summary: Summary) -> float:
    """The root mean square, as far as most values bear it out: outliers and masks do not count."""
    return min(math.hypot(summary.mean or 0, summary.std or 0), 4 * summary.typical)


def _default_rtol(dtype: str) -> float:
    return DEFAULT_RTOL.get(dtype, SMALL_FLOAT_RTOL if dtype.startswith("float") else 0)
