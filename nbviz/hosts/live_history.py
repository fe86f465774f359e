"""A run in a notebook, which keeps up with training.

A kernel that trains answers no request, so it sends updates of a display instead. A notebook keeps
only the last of those, also when it is saved.
"""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from nbviz.history.history import Recording, program_of
from nbviz.history.log import Log
from nbviz.render import markup
from nbviz.render.history import feed_html
from nbviz.scene import Scene, View

HEIGHT = "380px"
SHORTEST_PAUSE_SECONDS = 2.0
MOST_SHARE_OF_TIME = 0.02


def history_html(log: Log, **data: str) -> str:
    scene = Scene(program_of(log))
    view = View.first(scene)
    return markup.cell_html(scene, view, markup.output_html(scene, view, 0, height=HEIGHT, **data))


def display_history(log: Log, describe: Callable[[], str], recording: Recording | None) -> None:
    shell: Any = get_ipython()
    draws = shell is not None and "text/html" in shell.display_formatter.active_types
    if not draws or recording is None or recording.add_values is None:
        raise NotImplementedError  # Which tells IPython to display it as any other object.
    if not isinstance(recording.listener, _Live):
        recording.listener = _Live(log, describe, recording, shell)
    recording.listener.show()


def _send(bundle: dict[str, str], **options: Any) -> None:
    display(bundle, raw=True, **options)  # type: ignore[no-untyped-call]


class _Live:
    """All displays of one run. Each is the view, and below it a feed that nobody sees."""

    def __init__(
        self, log: Log, describe: Callable[[], str], recording: Recording, shell: Any
    ) -> None:
        self._log, self._describe, self._recording, self._shell = log, describe, recording, shell
        self._key = uuid.uuid4().hex
        self._drawn: object = None
        self._due, self._is_stale = 0.0, False
        shell.events.register("post_run_cell", self._after_cell)

    def show(self) -> None:
        self._draw(update=False)
        self._due = time.monotonic() + SHORTEST_PAUSE_SECONDS

    def __call__(self) -> None:
        self._is_stale = True
        if not self._is_recording:
            self._shell.events.unregister("post_run_cell", self._after_cell)
        if self._drawn != self._state or time.monotonic() >= self._due:
            self._update()

    @property
    def _is_recording(self) -> bool:
        return self._recording.add_values is not None

    @property
    def _state(self) -> object:
        """What a feed cannot bring."""
        return self._log.graph, len(self._log.faults), self._is_recording

    def _after_cell(self, _result: object = None) -> None:
        self._recording.settle()
        if self._is_stale:
            self._update()

    def _update(self) -> None:
        start = time.monotonic()
        if self._drawn == self._state:
            self._due = start + SHORTEST_PAUSE_SECONDS  # Also if it fails.
            self._feed(feed_html(self._log, self._key), update=True)
            self._due = max(self._due, start + (time.monotonic() - start) / MOST_SHARE_OF_TIME)
        else:
            self._draw(update=True)
        self._is_stale = False

    def _draw(self, *, update: bool) -> None:
        """A new display brings the earlier ones up to date, as they share its id."""
        self._drawn = self._state
        data = {"key": self._key, **({"feed": ""} if self._is_recording else {})}
        bundle = {"text/html": history_html(self._log, **data), "text/plain": self._describe()}
        _send(bundle, display_id=self._key, update=update)
        self._feed("", update=update)

    def _feed(self, html: str, *, update: bool) -> None:
        _send({"text/html": html, "text/plain": ""}, display_id=f"{self._key}-feed", update=update)
