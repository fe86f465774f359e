"""The form of every answer to the viewer, be it from a kernel, the server or a saved page.

A request is a JSON object with a `kind`. Its answer is a frame: one line of JSON with a `reply`
or an `error`, and then the bytes of the arrays in the reply. `js/src/frames.ts` reads it.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any

import orjson

from nbviz.errors import NbvizError

Request = Mapping[str, Any]

_TYPED_ARRAYS = {
    **{f"i{size}": f"Int{8 * size}Array" for size in (1, 2, 4)},
    **{f"u{size}": f"Uint{8 * size}Array" for size in (1, 2, 4)},
    "i8": "BigInt64Array",
    "u8": "BigUint64Array",
    "f4": "Float32Array",
    "f8": "Float64Array",
}


def reply_frame(reply: object) -> bytes:
    """`reply` is JSON data, in which a numpy array of native numbers becomes a flat typed array."""
    buffers: list[bytes] = []
    end = 0

    def set_aside(array: Any) -> object:
        nonlocal end
        buffers.append(array.tobytes())
        start, end = end, end + array.nbytes
        return {"$array": (_TYPED_ARRAYS[array.dtype.str[1:]], start, end)}

    return b"".join([orjson.dumps({"reply": reply}, set_aside), b"\n", *buffers])


def error_frame(error: Exception) -> bytes:
    message = str(error) if isinstance(error, NbvizError) else f"{type(error).__name__}: {error}"
    return orjson.dumps({"error": message.encode(errors="replace").decode()}) + b"\n"


def respond(answer: Callable[[Request], object], request: Request) -> bytes:
    """Always a frame: without one, the viewer could only guess that Python is busy."""
    try:
        return reply_frame(answer(request))
    except Exception as error:
        if not isinstance(error, NbvizError):
            logging.getLogger("nbviz").exception("nbviz failed to answer %r", request)
        return error_frame(error)
