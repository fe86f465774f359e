"""Put the ops that only compute shapes back into the outline."""

from __future__ import annotations

from collections import defaultdict

from nbviz.ir import Var
from nbviz.outline.cuts import cut
from nbviz.outline.draft import Draft
from nbviz.outline.limits import MOST_IN_MODULE
from nbviz.outline.nodes import Node, group, link_parents


def place_shapes(draft: Draft) -> None:
    """Gather the ops that compute shapes in one closed group beside the ops that use them."""
    if not draft.shape_leaves:
        return
    root = draft.root
    user: dict[Var, Node] = {}
    for node in link_parents(root):
        for _, var in node.rows:
            user.setdefault(var, node.parent or root)
    served: dict[Node, list[Node]] = defaultdict(list)
    for leaf in reversed(draft.shape_leaves):
        home = next((user[var] for var in leaf.writes if var in user), root)
        served[home].append(leaf)
        for _, var in leaf.rows:
            user[var] = home

    for home, leaves in served.items():
        leaves.reverse()
        made_here = {var for leaf in leaves for var in leaf.writes}
        for leaf in leaves:
            leaf.stubs = leaf.reads
            leaf.reads = [var for _, var in leaf.rows if var in made_here]
            leaf.rows = [(slot, var) for slot, var in leaf.rows if var not in made_here]
        home.children.insert(0, group("shapes", cut(leaves, MOST_IN_MODULE), "shapes"))
