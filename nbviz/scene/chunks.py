"""The answers that a page holds, made ahead and kept apart from the scene.

`js/src/chunks.ts` unpacks a chunk when something in it is first asked for.
"""

from __future__ import annotations

import orjson

from nbviz.protocol import Request, reply_frame

CHUNK = 200_000
"""Bytes: enough to compress well, and few enough to unpack within a frame."""


class Chunks:
    def __init__(self) -> None:
        self._chunks: list[dict[str, object]] = []
        self._room = 0

    def put(self, request: Request, reply: object, size: int) -> None:
        """`request` must be flat. `size` is about the reply's bytes."""
        if size > self._room or not self._chunks:
            self._chunks.append({})
            self._room = CHUNK
        self._room -= size
        self._chunks[-1][orjson.dumps(request, option=orjson.OPT_SORT_KEYS).decode()] = reply

    def frames(self) -> list[bytes]:
        """The first lists the requests of each chunk, and the others hold their replies."""
        requests = [list(chunk) for chunk in self._chunks]
        return [reply_frame(requests), *(reply_frame([*each.values()]) for each in self._chunks)]
