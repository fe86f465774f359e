"""Turn a program into a tree of groups, each small enough to read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from nbviz.analysis.diff import Change
from nbviz.program import Op, Program, Var
from nbviz.scene.cuts import MOST_IN_MODULE, cut
from nbviz.scene.flow import Flow
from nbviz.scene.names import name_nodes
from nbviz.scene.nodes import Node, group
from nbviz.scene.repeats import tidy
from nbviz.scene.scopes import nest
from nbviz.scene.unchanged import fold_unchanged


class Outline:
    def __init__(self, program: Program, changes: Mapping[Op, Change]) -> None:
        self.program = program
        flow = Flow(program, changes, lambda leaves, depth: nest(leaves, depth, tidy))
        self.resolve = flow.resolve
        self.root = group("scope", flow.nodes, program.name)
        _adopt(self.root)
        _place_shape_arithmetic(self.root, flow.shape_leaves)
        if changes:
            homes = _homes(list(self.root.walk()), flow.absorbed, self.root)
            changed = [homes[op] for op in changes]
            fold_unchanged(self.root, {up for node in changed for up in (node, *node.ancestors())})
            _adopt(self.root)
        self.nodes = list(self.root.walk())
        self.places = {node: place for place, node in enumerate(self.nodes)}
        name_nodes(self.nodes)
        self.node_of = _homes(self.nodes, flow.absorbed, self.root)
        """The node that shows each op. A constant is shown by the first op that reads it."""


def _adopt(top: Node) -> None:
    for node in top.walk():
        for child in node.children:
            child.parent = node


def _place_shape_arithmetic(root: Node, shape_leaves: list[Node]) -> None:
    """Gather the ops that compute shapes in one closed group beside the ops that use them."""
    if not shape_leaves:
        return
    user: dict[Var, Node] = {}
    for leaf in root.leaves():
        for _, var in leaf.rows:
            user.setdefault(var, leaf.parent or root)
    served: dict[Node, list[Node]] = defaultdict(list)
    for leaf in reversed(shape_leaves):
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
        shapes = group("shapes", cut(leaves, MOST_IN_MODULE), "shapes")
        shapes.parent = home
        home.children.insert(0, shapes)
        _adopt(shapes)


def _homes(nodes: list[Node], absorbed: list[Op], root: Node) -> dict[Op, Node]:
    homes: dict[Op, Node] = {}
    for node in nodes:
        if node.op is not None:
            homes.setdefault(node.op, node)
    if not absorbed:
        return homes
    readers: dict[Var, Node] = {}
    for op, node in homes.items():
        for var in op.input_vars:
            readers.setdefault(var, node)
        for body in op.blocks:
            for var in body.results:
                readers.setdefault(var, node)
    for node in nodes:
        if node.var is not None:
            readers.setdefault(node.var, node)
    for op in reversed(absorbed):
        homes[op] = next((readers[var] for var in op.output_vars if var in readers), root)
        for var in op.input_vars:
            readers.setdefault(var, homes[op])
    return homes
