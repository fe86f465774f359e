"""Tell which widgets a re-run of a cell has wiped off the page.

Jupyter keeps every widget's model, in the kernel and in the browser, until it is closed.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from IPython.core.getipython import get_ipython

Widget = TypeVar("Widget", bound=Hashable)


class Displays(Generic[Widget]):
    def __init__(self) -> None:
        self._runs: WeakKeyDictionary[Widget, dict[str | None, str]] = WeakKeyDictionary()
        """For each widget, the cells that show it, and the run of each that did."""

    def record(self, shown: Widget) -> list[Widget]:
        """Note a display by the running cell. Returns the widgets that no cell shows any more."""
        request = getattr(get_ipython(), "parent_header", {})
        cell = request.get("metadata", {}).get("cellId")
        if cell is None:
            self.pin(shown)
            return []
        run = self._runs.setdefault(shown, {})[cell] = request["header"]["msg_id"]
        replaced = []
        for widget, runs in self._runs.items():
            if runs.get(cell, run) != run:
                del runs[cell]
                if not runs:
                    replaced.append(widget)
        return replaced

    def pin(self, shown: Widget) -> None:
        """Note a display whose end cannot be seen, such as one inside another widget."""
        self._runs.setdefault(shown, {})[None] = ""
