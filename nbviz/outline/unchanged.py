"""In a diff, fold away what did not change."""

from __future__ import annotations

from collections.abc import Container
from itertools import groupby

from nbviz.outline.nodes import Node, group

SHORTEST_FOLD = 3
LABEL = "unchanged"


def fold_unchanged(parent: Node, changed: Container[Node]) -> None:
    """A change keeps its two neighbours in sight. `changed` includes the enclosing groups."""
    children = parent.children

    def is_kept(position: int) -> bool:
        near = children[max(0, position - 1) : position + 2]
        return children[position].holds_pills or any(node in changed for node in near)

    folded = []
    for kept, positions in groupby(range(len(children)), is_kept):
        run = [children[position] for position in positions]
        folded += run if kept or len(run) < SHORTEST_FOLD else [group("part", run, LABEL)]
    parent.children = folded
    for child in children:
        if child in changed and child.children and not child.copies:
            fold_unchanged(child, changed)
