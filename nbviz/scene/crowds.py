"""Replace crowds of edges by stubs, and crowds of inputs or outputs by groups."""

from __future__ import annotations

import re
from collections import defaultdict

from nbviz.program import Var
from nbviz.scene.nodes import Node, group, writers

FAR = 12
"""A reader more than this many ops after the producer is distant."""
MANY = 4
MOST_PILLS = 6
MOST_LETTERS = 80
"""In the names of a row of pills. More would make the whole picture shrink to fit."""
BATCH = 48
LATER_PHASES = (("backward",), ("optimizer",))


def stub_distant_readers(leaves: list[Node]) -> None:
    """Give a value with many scattered readers, such as a mask, a stub at each of them."""
    written = writers(leaves)
    places = {leaf: position for position, leaf in enumerate(leaves)}
    readers: dict[Var, dict[Node, None]] = defaultdict(dict)
    for leaf, position in places.items():
        for var in leaf.reads if leaf.form == "op" else ():
            source = written.get(var)
            if source is None or position - source > FAR or leaves[source].form == "input":
                readers[var][leaf] = None
    for var, found in readers.items():
        # The only input of an op is its main flow, as where a few heads share a feature map.
        distant = [leaf for leaf in found if len(leaf.reads) > 1 or len(found) >= 2 * MANY]
        if len(distant) >= MANY and places[distant[-1]] - places[distant[0]] > FAR:
            _stub([(leaf, var) for leaf in distant])


def stub_between_phases(leaves: list[Node]) -> None:
    """A backward pass reads all over the forward pass, and an optimizer all over that."""
    written = writers(leaves)
    crossing: dict[tuple[str, ...], list[tuple[Node, Var]]] = defaultdict(list)
    for leaf in leaves:
        phase = leaf.scope[:1]
        for var in leaf.reads if phase in LATER_PHASES and not leaf.children else ():
            if var in written and leaves[written[var]].scope[:1] != phase:
                crossing[phase].append((leaf, var))
    for reads in crossing.values():
        if len(reads) >= MANY:
            _stub(reads)


def bundle(pills: list[Node], others: list[Node]) -> list[Node]:
    """Group numbered inputs or outputs, such as a key-value cache. One edge stands for each."""
    if len(pills) <= MOST_PILLS and sum(len(pill.label) for pill in pills) <= MOST_LETTERS:
        return pills
    families: dict[str, list[Node]] = defaultdict(list)
    for pill in pills:
        families[re.split(r"\d", pill.label, maxsplit=1)[0]].append(pill)
    if len(families) > MOST_PILLS:
        families = {"": pills}
    nodes = []
    for prefix, members in families.items():
        if len(members) >= MANY:
            values = {pill.var for pill in members}
            readers = others if members[0].form == "input" else members
            leaves = (node for node in readers if not node.children)
            _stub([(leaf, var) for leaf in leaves for var in leaf.reads if var in values])
            members = [_family(members, prefix.rstrip("._[") or f"{members[0].form}s")]
        nodes += members
    return nodes


def _family(members: list[Node], label: str) -> Node:
    while len(members) > BATCH:
        members = [group("part", members[i : i + BATCH]) for i in range(0, len(members), BATCH)]
    return group("part", members, label)


def _stub(reads: list[tuple[Node, Var]]) -> None:
    """The first read keeps its edge as well, so that the picture stays connected."""
    for position, (leaf, var) in enumerate(reads):
        if var not in leaf.stubs:
            leaf.stubs.append(var)
        if position and (leaf, var) != reads[0]:
            leaf.reads = [read for read in leaf.reads if read is not var]
