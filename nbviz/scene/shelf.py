"""Cards and texts, kept apart from the scene so that the first drawing need not unpack them.

`js/src/shelf.ts` unpacks a crate when something in it is first asked for.
"""

from __future__ import annotations

from collections.abc import Mapping

CRATE = 200_000
"""Characters: enough to compress well, and few enough to unpack within a frame."""

Place = tuple[int, int]
"""A crate, and a position in it."""


class Shelf:
    def __init__(self) -> None:
        self.crates: list[list[Mapping[str, str]]] = []
        self._room = 0

    def put(self, item: Mapping[str, str]) -> Place:
        size = sum(map(len, item.values()))
        if size > self._room or not self.crates:
            self.crates.append([])
            self._room = CRATE
        self._room -= size
        self.crates[-1].append(item)
        return len(self.crates) - 1, len(self.crates[-1]) - 1
