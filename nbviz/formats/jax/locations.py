"""The source line of an equation."""

from __future__ import annotations

import os
import re
from typing import Any

from jax.extend import source_info_util

from nbviz.formats.live.tracing import source_line

_FRAME = re.compile(r"(.*):(\d+):\d+ ")
_HERE = os.path.dirname(__file__)
_LIBRARY = re.compile(
    r"[/\\](equinox|flax|jax.(_src|experimental)|keras.src)[/\\]|[/\\]contextlib\.py$"
)


def location_of(source_info: Any) -> str | None:
    """The user's line that called a library's layer, or else the library's own."""
    if not (frame := _FRAME.match(source_info_util.summarize(source_info))):
        return None
    if _LIBRARY.search(frame[1]):
        for outer in source_info.traceback.frames:
            if outer.file_name == os.path.join(_HERE, "function.py"):
                break
            if not (_LIBRARY.search(outer.file_name) or outer.file_name.startswith(_HERE)):
                return source_line(outer.file_name, outer.line_num)
    return source_line(frame[1], int(frame[2]))
