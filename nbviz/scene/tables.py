"""Lists of records as JSON, with each key and each repeated fact written once.

`js/src/scene.ts` turns them back into records.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

HUGE = 1e308

Json = dict[str, Any]
Shared = tuple[list[Json], list[int]]
"""Distinct sets of fields, and which of them each record has."""

Key = TypeVar("Key", bound=Hashable)


def table(*parts: Shared, **columns: Sequence[object]) -> Json:
    """Where a column has `None`, the record lacks that field."""
    return {"shared": parts, "columns": columns}


def shared(keys: Iterable[Key], describe: Callable[[Key], Json]) -> Shared:
    places: dict[Key, int] = {}
    which = [places.setdefault(key, len(places)) for key in keys]
    return list(map(describe, places)), which


def stated(**fields: object) -> Json:
    """The fields that are not empty."""
    return {name: value for name, value in fields.items() if value}


def json_number(number: float) -> float:
    """JSON has no infinity, so `HUGE` stands for it, and for NaN, which ranks with it."""
    return HUGE if number != number else max(-HUGE, min(HUGE, number))
