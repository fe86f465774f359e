"""A metric is data. Overlays, legends, charts and tables all read it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Unit = Literal["count", "bytes", "flops", "seconds", "share", "number"]
Combine = Literal["sum", "max", "min", "mean", "median", "last"]
"""How a group's number follows from those in it. `last` is the one at its output."""


@dataclass(frozen=True)
class Metric:
    name: str
    """What `color_by` calls it."""
    title: str
    unit: Unit
    combine: Combine
    numbers: Mapping[str, float]
    """By `Op.id`. An op with nothing to say is left out."""
