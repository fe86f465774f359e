"""A metric is data. Overlays, legends, charts and tables all read it."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, Literal

from nbviz.units import Unit

Combine = Literal["sum", "max", "min", "mean", "median", "last"]
"""How a group's number follows from those in it. `last` is the one at its output."""


@dataclass(frozen=True)
class Metric:
    name: str
    """What `color_by` calls it."""
    title: str
    """For menus and headings, such as `gradient norm`."""
    unit: Unit
    combine: Combine
    numbers: Mapping[Any, float | None]
    """By `Op.id` or by `Var`. What has nothing to say is left out, and `None` is unknown.

    A weight counts once in a group, however many of its ops read it.
    """
    zero: str = ""
    """Given a word for 0, such as `frozen` or `0` itself, 0 and inf are marked beside the scale."""
    nan: str = "NaN"
    lower_bounds: Set[Any] = frozenset()
    """The keys whose true number may be larger."""
