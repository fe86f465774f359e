"""Nest leaves by their scopes, so that no level has a cycle."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

from nbviz.ir import Var
from nbviz.outline.draft import Draft, regroup
from nbviz.outline.limits import MAX_DEPTH
from nbviz.outline.nodes import Node, group


@dataclass(eq=False)
class _Visit:
    """One stay in a scope. A scope that is left and entered again may have several."""

    name: str | None
    leaves: list[Node]
    position: int
    read: bool = False


def nest_scopes(draft: Draft) -> None:
    """Make a group of each module. One that holds a single op is that op."""
    for block, depth in draft.blocks.items():
        regroup(block, _level, 0, MAX_DEPTH - depth, draft)


def _level(leaves: list[Node], level: int, room: int, draft: Draft) -> list[Node]:
    if room <= 0 or max([len(leaf.scope) for leaf in leaves], default=0) <= level:
        return leaves
    nodes = []
    for visit in _visits(leaves, level):
        if visit.name is None:
            nodes += visit.leaves
        else:
            nodes.append(_module(visit.leaves, level, room, draft))
    return nodes


def _module(leaves: list[Node], level: int, room: int, draft: Draft) -> Node:
    scope = leaves[0].scope
    end = level + 1
    while end < len(scope) and all(leaf.scope[end : end + 1] == (scope[end],) for leaf in leaves):
        end += 1
    # A bare index, as in a Sequential, is told with the name of what it indexes.
    start = level - 1 if level and scope[level].isdigit() else level
    name = ".".join(scope[start:end])
    if len(leaves) == 1:
        leaves[0].module = name
        return leaves[0]
    node = group("scope", _level(leaves, end, room - 1, draft), name)
    node.scope = scope[:end]
    draft.levels.append(node)
    return node


def _visits(leaves: list[Node], level: int) -> list[_Visit]:
    """Join runs of one scope wherever one of the two can move next to the other."""
    visits: list[_Visit] = []
    latest: dict[str | None, _Visit] = {}
    home: dict[Var, _Visit] = {}
    runs = groupby(leaves, lambda leaf: leaf.scope[level] if level < len(leaf.scope) else None)
    for position, (name, members) in enumerate(runs):
        run = list(members)
        sources = {home[var] for leaf in run for var in leaf.reads if var in home}
        visit = latest.get(name) if name is not None else None
        if visit is not None and all(source.position <= visit.position for source in sources):
            visit.leaves += run
        elif visit is not None and not visit.read:
            visit.leaves += run
            visit.position = position
        else:
            visit = latest[name] = _Visit(name, run, position)
            visits.append(visit)
        for source in sources - {visit}:
            source.read = True
        for leaf in run:
            for var in leaf.writes:
                home[var] = visit
    return sorted(visits, key=lambda visit: visit.position)


def sink_side_branches(draft: Draft) -> None:
    """Move unscoped work on weights alone, which exporters hoist, down to its first reader."""
    for block in draft.blocks:
        regroup(block, _sink)


def _sink(leaves: list[Node]) -> list[Node]:
    waiting: dict[Var, Node] = {}
    read = {var for leaf in leaves for var in leaf.reads}
    placed: dict[Node, None] = {}
    for leaf in leaves:
        is_hoisted = leaf.rows and not (leaf.scope or leaf.stubs or read.isdisjoint(leaf.writes))
        if is_hoisted and all(var in waiting for var in leaf.reads):
            waiting.update(dict.fromkeys(leaf.writes, leaf))
            continue
        if waiting.keys().isdisjoint(leaf.reads):
            placed[leaf] = None
            continue
        pending = [leaf]
        while pending:
            needed = [waiting[var] for var in pending[-1].reads if var in waiting]
            needed = [source for source in needed if source not in placed]
            if needed:
                pending += reversed(needed)
            else:
                placed[pending[-1]] = None
                pending.pop().scope = leaf.scope
    return list(placed)
