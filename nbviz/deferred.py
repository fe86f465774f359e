"""A function that is imported when it is first called."""

from __future__ import annotations

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def deferred(name: str) -> Callable[..., Any]:
    """`name` is `package.module:function`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return resolve_name(name)(*args, **kwargs)

    return call
