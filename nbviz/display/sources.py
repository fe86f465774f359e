"""What reports and exports take as a graph: a widget, a diff, or whatever `load` takes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from nbviz.analysis.diff import Diff, diff
from nbviz.program import Program, redacted
from nbviz.readers import is_program, load
from nbviz.scene import Scene, View
from nbviz.scene.still import to_depth

if TYPE_CHECKING:
    from nbviz.display.widget import GraphWidget

TENSOR_SUFFIXES = (".npy", ".npz", ".safetensors")


@dataclass(frozen=True)
class Graph:
    source: Program | Diff
    title: str | None = None
    color_by: str = "kind"
    view: Callable[[Scene], View] | None = None
    """Without one, the graph has the first view, in the colours of `color_by`."""

    def arrange(self, depth: int | None = None) -> tuple[Scene, View]:
        scene = Scene(self.source, title=self.title)
        view = self.view(scene) if self.view else replace(View.first(scene), color_by=self.color_by)
        return scene, view if depth is None else to_depth(scene, view, depth)


def graph_of(source: object, *, values: bool) -> Graph:
    if _is_widget(source):
        scene = source.scene
        return Graph(drawable(scene.source, values=values), scene.title, view=source.view_of)
    return Graph(drawable(source, values=values))


def drawable(source: object, *, values: bool) -> Program | Diff:
    """The way into every output. Nothing past it knows whether there were values."""
    if not isinstance(source, Diff):
        return load(source) if values else redacted(load(source))
    if values or (source.before.is_redacted and source.after.is_redacted):
        return source
    # Values decide which ops are paired and which are marked, so the sides are compared afresh.
    return diff(redacted(source.before), redacted(source.after))


def is_tensor_file(path: Path) -> bool:
    return path.suffix.lower() in TENSOR_SUFFIXES


def is_graph(source: object) -> bool:
    return isinstance(source, Program | Diff) or _is_widget(source) or is_program(source)


def _is_widget(source: object) -> TypeGuard[GraphWidget]:
    """A script that made no widget is spared the import of IPython."""
    module = sys.modules.get("nbviz.display.widget")
    return module is not None and isinstance(source, module.GraphWidget)
