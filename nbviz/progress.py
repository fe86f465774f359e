"""A progress bar for long work, on a terminal or in a notebook, and never in a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, Self

SECONDS_BEFORE_BAR = 1.0
_SHARE = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
_COUNT = "{desc}: {n:,} {unit}, {elapsed}"

_lock = threading.RLock()
_shown: list[Progress] = []
"""Work within work takes over the one line, since a notebook cannot redraw two."""


class Progress:
    """Shows the share of `total` that is done, or else a count of `unit`, once work is slow."""

    def __init__(self, label: str, total: int | None = None, unit: str = "") -> None:
        self.label = label
        self._total, self._unit = total, unit
        self._done = 0
        self._start = time.monotonic()
        self._bar: Any = None

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if time.monotonic() - self._start >= SECONDS_BEFORE_BAR and _is_watched():
            with _lock:
                self._draw()

    def close(self) -> None:
        with _lock:
            if self._bar is not None:
                self._bar.close()
                self._bar = None
                _shown.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _draw(self) -> None:
        if self._bar is None:
            if _shown and _shown[0]._start > self._start:
                return
            if _shown:
                _shown[0].close()
            self._bar = _bar_class()(
                desc=self.label,
                total=self._total,
                initial=self._done,
                unit=self._unit,
                bar_format=_COUNT if self._total is None else _SHARE,
                file=_NotebookLine() if _is_notebook() else sys.stderr,
                position=0 if _is_notebook() else None,
                miniters=0,
                leave=False,
            )
            self._bar.start_t -= time.monotonic() - self._start
            _shown.append(self)
        self._bar.set_description_str(self.label, refresh=False)
        self._bar.update(self._done - self._bar.n)


@contextmanager
def progress(steps: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with the name of each step as it begins."""
    if not _is_watched():
        yield lambda name: None
        return
    bar, finished = Progress("", steps), threading.Event()

    def begin(name: str) -> None:
        with _lock:
            done, bar.label = bool(bar.label), name
            bar.advance(done)

    def tick() -> None:
        """The bar appears and its clock runs, also in the middle of one long step."""
        while not finished.wait(0.2):
            with _lock:
                bar.advance(0)

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        yield begin
    finally:
        finished.set()
        clock.join()
        bar.close()


class _NotebookLine:
    """An output that is redrawn. Standard error would leave a red stripe in the cell."""

    encoding = "utf-8"

    def __init__(self) -> None:
        display: Any = import_module("IPython.display").display
        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> None:
        self._output.update({"text/plain": text.strip()}, raw=True)

    def flush(self) -> None:
        pass


def _is_notebook() -> bool:
    kernel = sys.modules.get("ipykernel.iostream")
    return kernel is not None and isinstance(sys.stderr, kernel.OutStream)


def _is_watched() -> bool:
    return _is_notebook() or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


@cache
def _bar_class() -> Any:
    """Text, also in a notebook, where a saved widget would read "model not found"."""
    from tqdm import tqdm  # It takes longer to import than most work does.

    # tqdm's own lock would fix the start method of `multiprocessing`, and its monitor never ends.
    return type("Bar", (tqdm,), {"_lock": _lock, "monitor_interval": 0})
