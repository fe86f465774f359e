"""A progress bar for long work, on a terminal only."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BEFORE_BAR = 1
_FORMAT = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"


@contextmanager
def progress(steps: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with the name of each step as it begins."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda name: None
        return
    from tqdm import tqdm

    bar = tqdm(total=steps, delay=SECONDS_BEFORE_BAR, leave=False, miniters=0, bar_format=_FORMAT)
    finished = threading.Event()

    def begin(name: str) -> None:
        done = bool(bar.desc)
        bar.set_description_str(name, refresh=False)
        bar.update(done)

    def tick() -> None:
        """The bar appears and its clock runs, also in the middle of one long step."""
        while not finished.wait(0.2):
            bar.update(0)

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        yield begin
    finally:
        finished.set()
        clock.join()
        bar.close()
