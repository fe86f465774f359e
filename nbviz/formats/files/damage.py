"""Tell a damaged file from a bug in its reader."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nbviz.errors import InvalidProgramError, NbvizError

TOO_DEEP = "it is nested too deeply"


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
