"""JSON that Python's own module wrote, and whose every field may be of the wrong type."""

from __future__ import annotations

import json
from typing import Any, TypeVar

from nbviz.errors import NbvizError
from nbviz.formats.files.damage import TOO_DEEP, damaged

T = TypeVar("T")

MAX_DEPTH = 256
MAX_RANK = 64
_NOUNS: dict[type, str] = {dict: "an object", list: "a list", str: "text", int: "a whole number"}


def parse_json(data: bytes | str, name: str) -> Any:
    """It may hold `Infinity` and `NaN`, which stricter parsers refuse."""
    try:
        return json.loads(data)
    except RecursionError:
        raise NbvizError(TOO_DEEP) from None
    except ValueError as error:
        raise NbvizError(f"{name} is truncated or is not JSON: {error}") from None


def checked(value: object, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        raise damaged(f"{what} is not {_NOUNS[kind]}")
    return text(value) if isinstance(value, str) else value  # type: ignore[return-value]


def field(holder: object, key: str, kind: type[T], default: T | None = None) -> T:
    """With a default, the field may be missing or null."""
    value = checked(holder, dict, f"what holds {key!r}").get(key)
    return default if value is None and default is not None else checked(value, kind, repr(key))


def text(value: str) -> str:
    """JSON can spell half of a surrogate pair, which no output can hold."""
    return value if value.isascii() else value.encode(errors="replace").decode()


def is_size(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**63
