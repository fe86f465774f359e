"""Route every read from its producer to its reader, through the ports of the groups between."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from nbviz.ir import Var
from nbviz.outline.limits import MOST_EDGES, MOST_PORTS
from nbviz.outline.nodes import Node

Edge = tuple[Node | None, Node | None, Var]
"""Source, target and value. `None` is the border of the group that holds the edge."""


@dataclass(slots=True)
class Wires:
    edges: list[Edge] = field(default_factory=list)
    inputs: set[Var] = field(default_factory=set)
    outputs: set[Var] = field(default_factory=set)
    arriving: set[Var] = field(default_factory=set)
    """Values that have an edge to this group's border, whether or not it goes on inside."""
    stubbed: set[Var] = field(default_factory=set)


def wire(nodes: list[Node]) -> dict[Node, Wires]:
    """The edges within each group. Reads that get no edge are added to the `stubs` of nodes."""
    order = {node: position for position, node in enumerate(nodes)}
    leaves = [node for node in nodes if not node.children]
    source = {var: leaf for leaf in leaves for var in leaf.writes}
    reads = []
    for leaf in leaves:
        for var in leaf.reads:
            if var in source and order[source[var]] < order[leaf]:
                reads.append((leaf, var))
            elif var not in leaf.stubs:
                leaf.stubs.append(var)
    reads.sort(key=lambda read: order[read[0]] - order[source[read[1]]])

    depth = {nodes[0]: 0}
    for node in nodes:
        for child in node.children:
            depth[child] = depth[node] + 1
    wires: dict[Node, Wires] = defaultdict(Wires)
    for leaf, var in reads:
        _route(source[var], leaf, var, depth, wires)
    for leaf in leaves:
        for var in leaf.stubs if leaf.form != "output" else ():
            _stub_closed_ancestors(leaf, var, source.get(var), wires)
    return wires


def _route(
    producer: Node, reader: Node, var: Var, depth: dict[Node, int], wires: dict[Node, Wires]
) -> None:
    up, down = [producer], [reader]
    while up[-1].parent is not down[-1].parent:
        deeper = up if depth[up[-1]] >= depth[down[-1]] else down
        assert deeper[-1].parent is not None
        deeper.append(deeper[-1].parent)
    assert up[-1].parent is not None
    shared = up[-1].parent
    is_stub = var in reader.stubs
    if is_stub:
        # The edge only shows where the value goes; it stops at the outermost group's border.
        down = down[-1:]

    has_room = len(wires[shared].edges) < MOST_EDGES
    for left in up[1:]:
        has_room &= var in wires[left].outputs or len(wires[left].outputs) < MOST_PORTS
    for entered in down[1:]:
        has_room &= var in wires[entered].inputs or len(wires[entered].inputs) < MOST_PORTS
    if not has_room:
        if not is_stub:
            reader.stubs.append(var)
        return
    if is_stub and down[0] is reader:
        reader.stubs.remove(var)

    _link(wires, shared, up[-1], down[-1], var)
    for child, parent in pairwise(up):
        if var not in wires[parent].outputs:
            wires[parent].outputs.add(var)
            wires[parent].edges.append((child, None, var))
    for child, parent in pairwise(down):
        wires[parent].inputs.add(var)
        _link(wires, parent, None, child, var)


def _link(
    wires: dict[Node, Wires], parent: Node, source: Node | None, target: Node, var: Var
) -> None:
    """An op gets an edge for each time that it reads a value; a group gets one."""
    if target.children:
        if var in wires[target].arriving:
            return
        wires[target].arriving.add(var)
    wires[parent].edges.append((source, target, var))


def _stub_closed_ancestors(
    leaf: Node, var: Var, producer: Node | None, wires: dict[Node, Wires]
) -> None:
    """A closed group shows the stubs of what it holds, unless an edge already brings the value."""
    around_producer = set(producer.ancestors()) if producer else set()
    for node in leaf.ancestors():
        if node.parent is None or node.form == "shapes" or node in around_producer:
            return
        if var in wires[node].arriving or var in wires[node].stubbed:
            return
        wires[node].stubbed.add(var)
        node.stubs.append(var)
