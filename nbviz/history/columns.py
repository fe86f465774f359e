"""Numbers by step, in bounded memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbviz.history.records import MISSING, Floats, Steps

MOST_BYTES = 64 * 2**20
MOST_ROWS = 2**17
FEWEST_ROWS = 1024
CLOSE_UP = 100
"""So many steps up to a bad one are never merged."""


class Rows(NamedTuple):
    """A row is one step, or the largest of each series from step `first` to step `last`."""

    first: Steps
    last: Steps
    values: Floats

    def at(self, index: slice) -> Rows:
        return Rows(self.first[index], self.last[index], self.values[index])

    def merged(self, starts: Steps) -> Rows:
        """One row from each of these rows to the next. The largest keeps a spike, and a NaN."""
        if len(starts) == len(self.first):
            return self
        ends = np.append(starts[1:], len(self.first))
        values = self.values[starts]
        for row in np.flatnonzero(ends - starts > 1):  # `reduceat` goes column by column.
            values[row] = self.values[starts[row] : ends[row]].max(axis=0)
        return Rows(self.first[starts], self.last[ends - 1], values)


class Columns:
    """When it is full, older steps are merged into stretches of equal length."""

    def __init__(self) -> None:
        self.bad_step: int | None = None
        self.stretch = 1
        self._rows = _blank(0, 0)
        self._count = 0

    @property
    def rows(self) -> Rows:
        return self._rows.at(slice(self._count))

    def put(self, steps: Steps, values: Floats) -> None:
        """Add later steps. The first may be the latest one again, which it replaces."""
        if self._count and self._rows.first[self._count - 1] == steps[0]:
            self._count -= 1
        room, width = self._rows.values.shape
        if self._count + len(steps) > room or values.shape[1] > width:
            self._make_room(len(steps), max(width, values.shape[1]))
        new = self._rows.at(slice(self._count, self._count + len(steps)))
        new.first[:] = new.last[:] = steps
        new.values[:, : values.shape[1]] = values
        new.values[:, values.shape[1] :] = MISSING
        self._count += len(steps)

    def _make_room(self, more: int, width: int) -> None:
        most = min(MOST_ROWS, max(FEWEST_ROWS, MOST_BYTES // (8 * max(width, 1))))
        rows = (
            self._thinned(most)
            if self._count > most // 2 and self._count + more > most
            else self.rows
        )
        self._count = count = len(rows.first)
        room = max(count + more, min(most, 2 * count + 64))
        if rows.values.base is self._rows.values or (room, width) != self._rows.values.shape:
            self._rows = _blank(room, width)
        kept = self.rows
        kept.first[:], kept.last[:] = rows.first, rows.last
        kept.values[:, : rows.values.shape[1]] = rows.values
        kept.values[:, rows.values.shape[1] :] = MISSING

    def _thinned(self, most: int) -> Rows:
        rows = self.rows
        is_start = np.zeros(self._count, bool)
        is_start[0] = is_start[-(most // 8) :] = True
        if self.bad_step is not None:
            end = int(np.searchsorted(rows.first, self.bad_step, "right"))
            is_start[max(0, end - CLOSE_UP) : end + 1] = True
        while True:
            stretches = rows.first // self.stretch
            starts = np.flatnonzero(is_start | (stretches != np.roll(stretches, 1)))
            if len(starts) <= most // 2:
                return rows.merged(starts)
            self.stretch *= 2


def _blank(room: int, width: int) -> Rows:
    return Rows(np.empty(room, np.int64), np.empty(room, np.int64), np.empty((room, width)))
