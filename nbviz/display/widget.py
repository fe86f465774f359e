"""The graph as an ipywidgets widget."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from nbviz.display import markup
from nbviz.display.reruns import Displays
from nbviz.display.saving import page_path, write_atomically
from nbviz.display.sources import drawable
from nbviz.program import Program
from nbviz.scene import Scene, View
from nbviz.scene.answers import answer
from nbviz.scene.overlays import ColorBy, overlay


class GraphWidget(anywidget.AnyWidget):
    """An interactive graph. Its output is plain HTML, which keeps working without the kernel."""

    _esm = traitlets.Unicode(markup.bundle("widget.js")).tag(sync=True)
    _key = traitlets.Unicode().tag(sync=True)
    _displays = Displays["GraphWidget"]()

    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    """The id of the selected op."""
    expanded = traitlets.List(traitlets.Unicode()).tag(sync=True)
    """The ids of the open groups."""
    focus = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    """The id of the one group to draw, instead of the whole program."""
    color_by = traitlets.Any("kind")
    """The name of an overlay, or the user's own `{op id or scope: number}`."""
    _colouring = traitlets.Any("kind").tag(sync=True)

    def __init__(
        self,
        source: object,
        *,
        title: str | None = None,
        height: int = 720,
        values: bool = True,
        selected: str | None = None,
        expanded: Iterable[str] | None = None,
        focus: str | None = None,
        color_by: ColorBy = "kind",
        card_budget: int | None = None,
    ) -> None:
        self._scene = Scene(drawable(source), title=title, values=values)
        self._height = height
        self._own_numbers = color_by
        self._card_budget = card_budget
        first = View.first(self._scene)
        if expanded is None:
            selected = selected or first.selected
            expanded = first.revealing(self._scene, selected).expanded
        view = View(selected, list(expanded), color_by, focus)
        super().__init__(
            _key=uuid.uuid4().hex, _colouring=view.colouring(self._scene), **vars(view)
        )
        self.on_msg(type(self)._answer)
        self.observe(self._reveal_selection, "selected")
        self.observe(self._send_colouring, "color_by")
        self.observe(self._take_colouring, "_colouring")

    @property
    def program(self) -> Program:
        return self._scene.program

    @property
    def groups(self) -> list[str]:
        """The id of every group, outer ones first."""
        return list(self._scene.groups)

    @property
    def scene(self) -> Scene:
        return self._scene

    @property
    def view(self) -> View:
        return View(self.selected, self.expanded, self.color_by, self.focus)

    def to_html(self) -> str:
        """A whole page of the current view, which needs no network and no Python."""
        return markup.page_html(self._scene, self.view, self._card_budget)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `to_html()` to a file. If that fails, an existing file is left as it was."""
        target = page_path(path)
        write_atomically(target, self.to_html())
        return target

    def __repr__(self) -> str:
        return f"GraphWidget({self.program!r})"

    @property
    def model_id(self) -> str:
        self.open()  # It may have been disconnected by a re-run of its cell.
        return str(self.comm.comm_id)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:  # type: ignore[override]
        for replaced in self._displays.record(self):
            replaced.close()
            del replaced._repr_mimebundle_  # `close` hides this method.
        self.open()
        # With a widget view in the bundle, Jupyter would never fall back on the HTML.
        return {"text/html": self._output_html(), "text/plain": repr(self)}

    def _output_html(self) -> str:
        height = f"{self._height}px"
        return markup.output_html(
            self._scene, self.view, self._card_budget, widget=self._key, height=height
        )

    @traitlets.validate("selected", "expanded", "focus", "color_by")
    def _check(self, proposal: Any) -> Any:
        match proposal.trait.name, proposal.value:
            case "selected", str(op_id):
                self._scene.node_of_op(op_id)
            case "focus", str(group):
                self._scene.group(group)
            case "expanded", groups:
                View(None, groups).opened(self._scene)
            case "color_by", color_by:
                overlay(self._scene, color_by)
        return proposal.value

    def _send_colouring(self, _: object) -> None:
        if not isinstance(self.color_by, str):
            self._own_numbers = self.color_by
        self._colouring = self.view.colouring(self._scene)

    def _take_colouring(self, _: object) -> None:
        if isinstance(self._colouring, str):
            self.color_by = self._colouring
        elif isinstance(self.color_by, str):
            self.color_by = self._own_numbers  # The user chose them again in the viewer.

    def _reveal_selection(self, _: object) -> None:
        # The user may close the groups around a selection; only Python's choice opens them.
        if "selected" not in self._property_lock:
            self.expanded = self.view.revealing(self._scene, self.selected).expanded

    def _answer(self, request: dict[str, Any], _buffers: object) -> None:
        """Send the viewer something that its page left out."""
        reply: object
        if request.get("kind") == "html":
            self._displays.pin(self)
            reply = self._output_html()
        else:
            reply = answer(self._scene, request)
        self.send({"id": request.get("id"), "reply": reply})
