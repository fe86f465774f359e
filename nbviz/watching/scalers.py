"""A scaler that skips a step never calls the optimizer, and has no hook of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import Any

Listener = Callable[[Any, Any], AbstractContextManager[None]]
"""Is given the scaler and the optimizer, and surrounds the call."""

_LISTENERS: dict[tuple[type, str], list[Listener]] = {}


@contextmanager
def listening(scaler_class: type, method: str, listener: Listener) -> Iterator[None]:
    """The method is wrapped for the whole process while anyone listens, in any order."""
    if (key := (scaler_class, method)) not in _LISTENERS:
        _LISTENERS[key] = []
        setattr(scaler_class, method, _wrapped(vars(scaler_class)[method], _LISTENERS[key]))
    _LISTENERS[key].append(listener)
    try:
        yield
    finally:
        _LISTENERS[key].remove(listener)
        current = vars(scaler_class)[method]
        if not _LISTENERS[key] and current.__code__.co_filename == __file__:
            del _LISTENERS[key]
            setattr(scaler_class, method, current.__wrapped__)


def _wrapped(original: Callable[..., Any], listeners: list[Listener]) -> Callable[..., Any]:
    @wraps(original)
    def step(scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            for listener in tuple(listeners):
                stack.enter_context(listener(scaler, optimizer))
            return original(scaler, optimizer, *args, **kwargs)

    return step
