"""Cards and texts, kept apart from the scene so that the first drawing need not unpack them.

`js/src/chunks.ts` unpacks a chunk when something in it is first asked for.
"""

from __future__ import annotations

from collections.abc import Mapping

CHUNK = 200_000
"""Characters: enough to compress well, and few enough to unpack within a frame."""

Place = tuple[int, int]
"""A chunk, and a position in it."""


class Chunks:
    def __init__(self) -> None:
        self.filled: list[list[Mapping[str, str]]] = []
        self._room = 0

    def put(self, item: Mapping[str, str]) -> Place:
        size = sum(map(len, item.values()))
        if size > self._room or not self.filled:
            self.filled.append([])
            self._room = CHUNK
        self._room -= size
        self.filled[-1].append(item)
        return len(self.filled) - 1, len(self.filled[-1]) - 1
