"""What reports and exports take as a graph: a widget, a diff, or whatever `load` takes."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from nbviz.analysis.diff import Diff
from nbviz.program import Program
from nbviz.readers import is_program, load
from nbviz.scene import Scene, View
from nbviz.scene.overlays import ColorBy
from nbviz.scene.still import to_depth

if TYPE_CHECKING:
    from nbviz.display.widget import GraphWidget

TENSOR_SUFFIXES = (".npy", ".npz", ".safetensors")


@dataclass(frozen=True)
class Graph:
    source: Program | Diff
    values: bool = True
    title: str | None = None
    color_by: ColorBy = "kind"
    view: View | None = None
    """Without one, the graph has the first view."""

    def arrange(self, depth: int | None = None) -> tuple[Scene, View]:
        scene = Scene(self.source, title=self.title, values=self.values)
        color_by = self.color_by
        if not self.values and color_by in ("range", "gradient"):
            color_by = "kind"
        view = replace(self.view or View.first(scene), color_by=color_by)
        return scene, view if depth is None else to_depth(scene, view, depth)


def graph_of(source: object, *, values: bool) -> Graph:
    """A widget that was made without values stays without them."""
    if _is_widget(source):
        scene, view = source.scene, source.view
        return Graph(
            drawable(scene.source), values and scene.values, scene.title, view.color_by, view
        )
    return Graph(drawable(source), values)


def drawable(source: object) -> Program | Diff:
    return source if isinstance(source, Diff) else load(source)


def is_tensor_file(path: Path) -> bool:
    return path.suffix.lower() in TENSOR_SUFFIXES


def is_graph(source: object) -> bool:
    return isinstance(source, Program | Diff) or _is_widget(source) or is_program(source)


def _is_widget(source: object) -> TypeGuard[GraphWidget]:
    """A script that made no widget is spared the import of IPython."""
    module = sys.modules.get("nbviz.display.widget")
    return module is not None and isinstance(source, module.GraphWidget)
