"""The state of a viewer."""

from __future__ import annotations

from dataclasses import dataclass

from nbviz.scene.first_view import first_view
from nbviz.scene.scene import Scene


@dataclass(frozen=True)
class View:
    selected: str | None
    expanded: list[str]

    @staticmethod
    def first(scene: Scene) -> View:
        """A readable view, opened on where NaN began or on what failed, if anything."""
        overview = View(None, [node.id for node in first_view(scene)])
        return overview.revealing(scene, scene.focus.id if scene.focus else None)

    def revealing(self, scene: Scene, op_id: str | None) -> View:
        around = [] if op_id is None else list(scene.node_of_op(op_id).ancestors())[-2::-1]
        return View(op_id, list(dict.fromkeys([*self.expanded, *(node.id for node in around)])))
