"""Tell a damaged file from a bug in its reader."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nbviz.errors import InvalidProgramError, NbvizError

TOO_DEEP = "it is nested too deeply"
_NO_MODELS = {
    rb"\Z": "the file is empty",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the model; run `git lfs pull`",
    rb"PK\x03\x04|\x1f\x8b|.{257}ustar": "it is an archive; unpack it first",
    rb"(?i)\s*<(!doctype html|html)": "it is a web page, not the model; download the raw file",
}


def refusal_of(head: bytes) -> str | None:
    """What a file that starts so is, if it is often taken for a model."""
    return next((why for mark, why in _NO_MODELS.items() if re.match(mark, head, re.DOTALL)), None)


def damaged(fault: str) -> NbvizError:
    return NbvizError(f"it is damaged: {fault}")


@contextmanager
def diagnosed_by(check: Callable[[Any], None], content: Any) -> Iterator[None]:
    """If reading fails, `check` raises what is wrong with the content. Else the failure stands.

    So sound files pay for no check, and are never blamed.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, InvalidProgramError) or not isinstance(error, NbvizError):
            check(content)
        raise


def check_texts(message: Any) -> None:
    """Protobuf gives bytes for a string that is not UTF-8."""
    for field, value in message.ListFields():
        is_one = isinstance(value, str | bytes) or hasattr(value, "ListFields")
        if field.message_type or field.type == field.TYPE_STRING:
            for member in [value] if is_one else value:
                if field.message_type:
                    check_texts(member)
                elif isinstance(member, bytes):
                    raise damaged(f"{field.containing_type.name}.{field.name} is not UTF-8 text")
