"""Indices of integers and slices, which say what becomes of each axis."""

from __future__ import annotations

from numbers import Integral
from typing import Any

Parts = tuple[int | slice | None, ...]


def basic_parts(index: Any, rank: int) -> Parts | None:
    """A part for each axis and each new one. `None` for an index with arrays, lists or flags."""
    given = index if isinstance(index, tuple) else (index,)
    missing = rank - sum(part is not None and part is not ... for part in given)
    parts: list[int | slice | None] = []
    for part in given:
        if part is ...:
            parts += [slice(None)] * missing
            missing = 0
        elif part is None or isinstance(part, slice):
            parts.append(part)
        elif isinstance(part, Integral) and not isinstance(part, bool):
            parts.append(int(part))
        else:
            return None
    return (*parts, *[slice(None)] * missing)


def kept_axes(parts: Parts) -> list[int | None]:
    """For each axis after indexing, the axis that it was, or `None` for a new one."""
    kept: list[int | None] = []
    axis = 0
    for part in parts:
        if not isinstance(part, int):
            kept.append(None if part is None else axis)
        axis += part is not None
    return kept
