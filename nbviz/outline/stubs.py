"""Replace crowds of edges by stubs, and crowds of inputs or outputs by groups."""

from __future__ import annotations

import re
from collections import defaultdict

from nbviz.ir import Var
from nbviz.outline.draft import Draft, members
from nbviz.outline.limits import (
    FAR,
    MANY_READERS,
    MOST_LETTERS,
    MOST_PILLS,
    PILL_BATCH,
    SMALLEST_FAMILY,
)
from nbviz.outline.nodes import Node, group, writers

LATER_PHASES = (("backward",), ("optimizer",))


def stub_distant_readers(draft: Draft) -> None:
    """Give a value with many scattered readers, such as a mask, a stub at each of them."""
    for block in draft.blocks:
        _stub_distant_readers(members(block))


def _stub_distant_readers(leaves: list[Node]) -> None:
    written = writers(leaves)
    places = {leaf: position for position, leaf in enumerate(leaves)}
    readers: dict[Var, dict[Node, None]] = defaultdict(dict)
    for leaf, position in places.items():
        for var in leaf.reads if leaf.form == "op" else ():
            source = written.get(var)
            if source is None or position - source > FAR:
                readers[var][leaf] = None
    for var, found in readers.items():
        # The only input of an op is its main flow, as where a few heads share a feature map.
        has_many = len(found) >= 2 * MANY_READERS
        distant = [leaf for leaf in found if has_many or len(leaf.reads) > 1]
        if len(distant) >= MANY_READERS and places[distant[-1]] - places[distant[0]] > FAR:
            _stub([(leaf, var) for leaf in distant])


def stub_between_phases(draft: Draft) -> None:
    """A backward pass reads all over the forward pass, and an optimizer all over that."""
    leaves = draft.root.children
    written = writers(leaves)
    crossing: dict[tuple[str, ...], list[tuple[Node, Var]]] = defaultdict(list)
    for leaf in leaves:
        phase = leaf.scope[:1]
        for var in leaf.reads if phase in LATER_PHASES and not leaf.children else ():
            if var in written and leaves[written[var]].scope[:1] != phase:
                crossing[phase].append((leaf, var))
    for reads in crossing.values():
        if len(reads) >= MANY_READERS:
            _stub(reads)


def bundle_pills(draft: Draft) -> None:
    """Group numbered inputs or outputs, such as a key-value cache. One edge stands for each."""
    root, inner = draft.root, members(draft.root)
    inputs = [node for node in root.children if node.form == "input"]
    outputs = [node for node in root.children if node.form == "output"]
    root.children = [*_bundle(inputs, inner), *inner, *_bundle(outputs, inner)]


def _bundle(pills: list[Node], others: list[Node]) -> list[Node]:
    letters = sum(len(pill.label) for pill in pills)
    if len(pills) <= MOST_PILLS and letters <= MOST_LETTERS:
        return pills
    families: dict[str, list[Node]] = defaultdict(list)
    for pill in pills:
        families[re.split(r"\d", pill.label, maxsplit=1)[0]].append(pill)
    if len(families) > MOST_PILLS:
        families = {"": pills}
    nodes = []
    for prefix, family in families.items():
        if len(family) >= SMALLEST_FAMILY:
            values = {pill.var for pill in family}
            readers = others if family[0].form == "input" else family
            leaves = (node for node in readers if not node.children)
            _stub([(leaf, var) for leaf in leaves for var in leaf.reads if var in values])
            family = [_family(family, prefix.rstrip("._[") or f"{family[0].form}s")]
        nodes += family
    return nodes


def _family(pills: list[Node], label: str) -> Node:
    while len(pills) > PILL_BATCH:
        starts = range(0, len(pills), PILL_BATCH)
        pills = [group("part", pills[start : start + PILL_BATCH]) for start in starts]
    return group("part", pills, label)


def _stub(reads: list[tuple[Node, Var]]) -> None:
    """The first read keeps its edge as well, so that the picture stays connected."""
    for position, (leaf, var) in enumerate(reads):
        if var not in leaf.stubs:
            leaf.stubs.append(var)
        if position and (leaf, var) != reads[0]:
            leaf.reads = [read for read in leaf.reads if read is not var]
