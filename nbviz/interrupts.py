"""Keep Ctrl-C from landing between a change to the user's things and its undoing."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class _Holder:
    def __init__(self, previous: Callable[[int, FrameType | None], object]) -> None:
        self.previous = previous
        self.is_pending = False

    def __call__(self, _signal: int, _frame: FrameType | None) -> None:
        if self.is_pending:
            self.release()  # Whatever runs is not coming to a safe point, and the user insists.
        else:
            self.is_pending = True

    def release(self) -> None:
        if self.is_pending:
            self.is_pending = False
            self.previous(signal.SIGINT, None)


_local = threading.local()


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Ctrl-C takes effect at the next `safe_point`, at the end, or when it is pressed again."""
    previous = signal.getsignal(signal.SIGINT)
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or not callable(previous) or isinstance(previous, _Holder):
        yield
        return
    holder = _local.holder = _Holder(previous)
    try:
        signal.signal(signal.SIGINT, holder)
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        holder.release()


def safe_point() -> None:
    """Call where an exception leaves nothing half done."""
    if holder := getattr(_local, "holder", None):
        holder.release()
