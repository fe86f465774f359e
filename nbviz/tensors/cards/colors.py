"""From values to colours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from nbviz.tensors.source import Array
from nbviz.tensors.stats.outliers import LOW_FILL, without_fills

ScaleName = Literal["auto", "shared", "facet", "full"]
ScaleOption = ScaleName | tuple[float, float]
SCALE_NAMES = get_args(ScaleName)

# A colour is an index into PALETTE: first a ramp from blue through clear to red, then these.
_HALF = 15
_RAMP = 2 * _HALF + 1
UNDER, OVER, NAN, POSINF, NEGINF, BLANK, MIXED, FAINT, FIRST_CATEGORY = range(_RAMP, _RAMP + 9)
ZERO, TRUE = _HALF, 2
MAX_CATEGORIES = 10
_UNLIKE = 16
"""Facets get a scale each if one reaches this many times as far as another."""


def _ramp(position: float) -> bytes:
    """Clear in the middle, so that zero takes the colour of the page in either theme."""
    end = (205, 62, 36) if position > 0 else (36, 112, 200)
    alpha = 0.12 + 0.88 * abs(position)
    share = abs(position) / alpha
    rgb = (
        round(grey + (full - grey) * share) for grey, full in zip((128, 136, 150), end, strict=True)
    )
    return bytes((*rgb, round(255 * alpha)))


PALETTE = [
    *(_ramp(step / _HALF) for step in range(-_HALF, _HALF + 1)),
    # UNDER to FAINT.
    *map(bytes.fromhex, ["00d5e8ff", "ffc400ff", "e800e8ff", "7c3aedff", "14a08990"]),
    *map(bytes.fromhex, ["9a9462ff", "e69f3cff", "6b7686ff"]),
    # Categories, in the Tableau 10 colours.
    *map(bytes.fromhex, ["4e79a7ff", "f28e2bff", "59a14fff", "e15759ff", "76b7b2ff"]),
    *map(bytes.fromhex, ["edc948ff", "9c755fff", "b07aa1ff", "ff9da7ff", "bab0acff"]),
]


def css(color: int, strength: float = 1) -> str:
    red, green, blue, alpha = PALETTE[color]
    return f"rgba({red},{green},{blue},{alpha / 255 * strength:.2f})"


@dataclass(frozen=True, slots=True)
class Scale:
    """Values from `low` to `high` on the colours from `first` to `last`."""

    low: float
    high: float
    first: int
    last: int

    @classmethod
    def between(cls, low: float, high: float) -> Scale:
        """Red for positive values and blue for negative ones, with zero clear."""
        if low < 0 < high:
            limit = max(-low, high)
            return cls(-limit, limit, 0, _RAMP - 1)
        if low == high:
            low, high = min(low, 0.0), max(high, 0.0)
        return cls(low, high, 0, _HALF) if low < 0 else cls(low, high, _HALF, _RAMP - 1)

    @property
    def reach(self) -> float:
        return max(-self.low, self.high)

    def paint(self, values: Array) -> Array:
        """The colour of each float64 value. Call with numpy's errors ignored."""
        reach = self.reach or 1.0  # Dividing first keeps every difference within range.
        start = self.low / reach
        slope = (self.last - self.first) / (self.high / reach - start or 1.0)
        colors: Array = ((values / reach - start) * slope + (self.first + 0.5)).astype(np.uint8)
        if (
            not self.low
            <= values.item(values.argmin())
            <= values.item(values.argmax())
            <= self.high
        ):
            colors[values < self.low] = UNDER
            colors[values > self.high] = OVER
            colors[values == np.inf] = POSINF
            colors[values == -np.inf] = NEGINF
            colors[np.isnan(values)] = NAN
        return colors


def fit_scale(values: Array, *, robust: bool = True) -> Scale:
    """A scale for the finite `values`. A robust one leaves out the few that would wash it out."""
    values = values[np.isfinite(values)]
    if not values.size:
        return Scale.between(0.0, 0.0)
    values.sort()
    if robust and (rest := values[without_fills(values)]).size < values.size and rest.any():
        values = rest
    low, high = values.item(0), values.item(-1)
    # Zeros say nothing about the size of the other values, however many there are.
    nonzero = values[values != 0] if low <= 0 <= high else values
    if robust and nonzero.size >= 8:
        trim = 1 + nonzero.size // 200
        start, stop = nonzero.item(trim), nonzero.item(-1 - trim)
        if values.size - nonzero.size > trim:
            start, stop = min(start, 0.0), max(stop, 0.0)
        slack = (max(-start, stop) if start < 0 < stop else stop - start) or abs(stop)
        low = values.item(values.searchsorted(start - slack))
        high = values.item(values.searchsorted(stop + slack, "right") - 1)
    return Scale.between(low, high)


def _are_alike(cells: Array) -> bool:
    """A quick sign that one scale will do: each facet has many cells near the largest of all."""
    sizes = np.abs(cells).reshape(len(cells), -1)
    largest = sizes.item(sizes.argmax())
    large = np.count_nonzero(sizes > largest / _UNLIKE, axis=1)
    return bool(largest < -LOW_FILL and large.min() > 4 + sizes.shape[1] // 100)


def choose_scales(cells: Array, option: ScaleOption) -> list[Scale]:
    """One scale for all facets of `cells`, or one for each."""
    if isinstance(option, tuple):
        low, high = option
        if low < 0 < high:  # Zero stays clear, on a part of the ramp.
            step = _HALF / max(-low, high)
            return [Scale(low, high, _HALF + round(low * step), _HALF + round(high * step))]
        return [Scale.between(low, high)]
    if len(cells) > 1 and (option == "facet" or (option == "auto" and not _are_alike(cells))):
        scales = [fit_scale(facet) for facet in cells]
        reaches = [scale.reach for scale in scales if scale.reach]
        if option == "facet" or (reaches and max(reaches) > _UNLIKE * min(reaches)):
            return scales
    return [fit_scale(cells, robust=option != "full")]
