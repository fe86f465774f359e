"""Make a group of each step of a loop that generates tokens."""

from __future__ import annotations

from nbviz.outline.draft import Draft, regroup
from nbviz.outline.nodes import Node, group


def group_steps(draft: Draft) -> None:
    """A step ends with the op that chose its token, and is named by that token."""
    if len(draft.captions) > 1:
        regroup(draft.root, _in_steps, draft)


def _in_steps(nodes: list[Node], draft: Draft) -> list[Node]:
    steps: list[Node] = []
    start = 0
    for end, node in enumerate(nodes, 1):
        ids = [leaf.op.id for leaf in node.leaves() if leaf.op and leaf.op.id in draft.captions]
        if len(ids) == 1:
            step = group(
                "part", nodes[start:end], f"step {len(steps) + 1} {draft.captions[ids[0]]}"
            )
            step.signature = hash((step.signature, len(steps)))  # Folding would hide the names.
            steps.append(step)
            start = end
    draft.levels += steps
    draft.named.update(steps)
    return [*steps, *nodes[start:]]
