"""Which tensors resemble each other, by their sketches, in whatever layout."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from nbviz.analysis.diff.align import grouped
from nbviz.analysis.diff.arrays import Axes, long_axes
from nbviz.tensors.source import Array, Index
from nbviz.tensors.stats.sketch import Sketch

SAME = 1e-4
"""Tensors within this distance are one value, wherever in the programs they are."""
_MAX_RANK = 5
_CELLS = 1 << 20
_TIE = 2e-6


class Nearest(NamedTuple):
    column: Array
    """For each of the first tensors, the earliest of the second that none is nearer than."""
    distance: Array
    runner_up: Array
    """The distance to the next nearest."""
    closest: Array
    """For each of the second tensors, its distance to the nearest of the first."""

    def is_mutual(self, row: int) -> bool:
        return bool(self.distance[row] <= self.closest[self.column[row]] * 1.001 + _TIE)


class Measure(NamedTuple):
    """A distance of 0 for equal tensors, and of at least √2 for unrelated ones around zero."""

    handicap: float
    """On a distance in another layout, which is estimated less well."""
    by_direction: bool = False
    """Whether to leave the tensors' norms out of it."""

    def nearest(self, olds: Sequence[Sketch], news: Sequence[Sketch]) -> Nearest:
        """All the tensors have one size."""
        buckets = np.array([new.buckets for new in news])
        parts, closest = [], np.full(len(news), np.inf)
        step = max(1, _CELLS // len(news))
        for start in range(0, len(olds), step):
            some = olds[start : start + step]
            table = self._table(np.array([old.buckets for old in some]), buckets)
            self._try_layouts(table, some, news)
            least = table.min(axis=1)
            index = (table <= least[:, None] * 1.001 + _TIE).argmax(axis=1)
            np.minimum(closest, table.min(axis=0), out=closest)
            table[np.arange(len(some)), index] = np.inf
            parts.append((index, least, table.min(axis=1)))
        index, distance, runner_up = map(np.concatenate, zip(*parts, strict=True))
        return Nearest(index, distance, runner_up, closest)

    def layout(self, old: Sketch, new: Sketch, *, moves_only: bool = False) -> tuple[float, Axes]:
        """The distance in the layout that fits best. `moves_only` allows only channels to move."""
        if old.checksum == new.checksum:
            return 0.0, None
        best: tuple[float, Axes] = self._between(old, new, None), None
        shapes = long_axes(old.shape), long_axes(new.shape)
        if best[0] <= SAME or old.profiles is None or new.profiles is None:
            return best
        for axes in _orders(*shapes):
            if moves_only and not (_is_move(axes) and (len(axes) > 2 or shapes[0] != shapes[1])):
                continue
            # Where only a transposition explains the shapes, it needs no better evidence.
            handicap = self.handicap if shapes[0] == shapes[1] else 1
            if (distance := self._between(old, new, axes) * handicap) < best[0]:
                best = distance, axes
        return best

    def _between(self, old: Sketch, new: Sketch, axes: Axes) -> float:
        first, second = vectors(old, new, axes)
        return float(self._table(first[None], second[None]).item())

    def _try_layouts(self, table: Array, olds: Sequence[Sketch], news: Sequence[Sketch]) -> None:
        unmatched = np.flatnonzero(table.min(axis=1) > _TIE).tolist()
        if not unmatched:
            return
        by_shape = dict(_by_shape(news, range(len(news))))
        for shape, rows in _by_shape(olds, unmatched):
            first = np.array([_joined(olds[row]) for row in rows])
            for other, columns in by_shape.items():
                cells = np.ix_(rows, columns)
                for axes in _orders(shape, other):
                    second = np.array([_joined(news[column], axes) for column in columns])
                    distances = self._table(first, second) * self.handicap
                    table[cells] = np.minimum(table[cells], distances)

    def _table(self, olds: Array, news: Array) -> Array:
        with np.errstate(all="ignore"):
            (first, a), (second, b) = _directions(olds), _directions(news)
            ratio = 1.0 if self.by_direction else a[:, None] / b
            table = np.sqrt(np.maximum(ratio + 1 / ratio - 2 * first @ second.T, 0))
        table[np.isnan(table)] = np.inf
        table[np.ix_(a == 0, b == 0)] = 0
        return np.asarray(table)


def vectors(old: Sketch, new: Sketch, axes: Axes) -> tuple[Array, Array]:
    """Two short vectors that lie about as the two tensors do."""
    return (old.buckets, new.buckets) if axes is None else (_joined(old), _joined(new, axes))


def _joined(sketch: Sketch, axes: Axes = None) -> Array:
    profiles = sketch.profiles
    assert profiles is not None
    profiles = profiles if axes is None else [profiles[axis] for axis in axes]
    # A short profile is a poor estimate, so it counts for less.
    shares = [min(len(profile), 64) for profile in profiles]
    scales = [math.sqrt(share / sum(shares)) for share in shares]
    return np.concatenate([p * scale for p, scale in zip(profiles, scales, strict=True)])


def _directions(rows: Array) -> tuple[Array, Array]:
    largest = np.abs(rows).max(axis=1, keepdims=True)
    rows = rows / np.where(largest > 0, largest, 1)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / norms, (norms * largest).ravel()


def _by_shape(
    sketches: Sequence[Sketch], places: Sequence[int]
) -> Iterator[tuple[Index, list[int]]]:
    usable = (at for at in places if sketches[at].profiles is not None)
    for group in grouped(usable, lambda at: long_axes(sketches[at].shape)).values():
        yield long_axes(sketches[group[0]].shape), group


@lru_cache(maxsize=1024)
def _orders(before: Index, after: Index) -> list[Index]:
    """The transpositions that turn the shape after into the shape before."""
    if sorted(before) != sorted(after) or len(before) > _MAX_RANK:
        return []
    orders = list(permutations(range(len(after))))[1:]
    return [axes for axes in orders if tuple(after[axis] for axis in axes) == before]


def _is_move(axes: Index) -> bool:
    """Whether it only takes the last axis to the first or second place, or back."""
    rest = list(range(len(axes) - 1))
    last = len(rest)
    moves = [(*rest[:at], last, *rest[at:]) for at in (0, 1)]
    return axes in moves or tuple(np.argsort(axes).tolist()) in moves
