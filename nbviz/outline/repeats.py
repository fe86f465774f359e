"""Fold consecutive copies of one structure into a "×12" group."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import accumulate, groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from nbviz.outline.cuts import cut_costs
from nbviz.outline.draft import Draft, regroup
from nbviz.outline.limits import (
    BATCH_GROWTH,
    COPY_BATCH,
    FEWEST_LEAVES,
    LONGEST_PERIOD,
    MANY_COPIES,
    MOST_IN_MODULE,
    MOST_IN_PART,
)
from nbviz.outline.nodes import Form, Node, group

DIGITS = re.compile(r"[._]?\d+")


def fold_repeats(draft: Draft) -> None:
    """Fold the copies among siblings. A copy of several nodes is a level, and gets its turn."""
    for level in draft.levels:
        if level.size >= FEWEST_LEAVES:
            regroup(level, _fold, draft)


def _fold(nodes: list[Node], draft: Draft) -> list[Node]:
    periodic = _periodic_stretches(tuple([node.signature for node in nodes]))
    leaves_before = [0, *accumulate([node.size for node in nodes])]
    stretches = [s for s in periodic if leaves_before[s[1]] - leaves_before[s[0]] >= FEWEST_LEAVES]
    if not stretches:
        return nodes
    costs = cut_costs(nodes)
    taken = np.zeros(len(nodes), dtype=bool)
    folded: dict[int, tuple[int, Node]] = {}
    for start, end, period in stretches:
        for low, high in _true_runs(~taken[start:end], 2 * period):
            first = _best_phase(costs, start + low, start + high, period)
            bounds = pairwise(range(first, start + high + 1, period))
            units = [_unit(nodes[a:b]) for a, b in bounds]
            for _, same in groupby(units, lambda unit: unit.signature):
                copies = list(same)
                last = first + len(copies) * period
                if _worth_folding(copies) and (period == 1 or _named_alike(copies)):
                    taken[first:last] = True
                    folded[first] = (last, _repeat(copies))
                    draft.levels += copies if period > 1 else []
                first = last
    result, position = [], 0
    while position < len(nodes):
        position, node = folded.get(position, (position + 1, nodes[position]))
        result.append(node)
    return result


@lru_cache(maxsize=64)
def _periodic_stretches(signatures: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Each longest (start, end, period) that holds two copies or more, best saving first."""
    tokens = np.unique(signatures, return_inverse=True)[1].astype(np.int32)
    shortest: dict[tuple[int, int], int] = {}
    for period in range(1, min(len(tokens) // 2, LONGEST_PERIOD) + 1):
        for low, high in _true_runs(tokens[:-period] == tokens[period:], period):
            shortest.setdefault((low, high + period), period)
    found = [(start, end, period) for (start, end), period in shortest.items()]
    return sorted(found, key=lambda s: (-((s[1] - s[0]) // s[2] - 1) * s[2], s))


def _true_runs(flags: NDArray[np.bool_], shortest: int) -> list[tuple[int, int]]:
    if np.count_nonzero(flags) < shortest:
        return []
    padded = np.concatenate(([False], flags, [False]))
    runs = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
    return [(low, high) for low, high in runs[runs[:, 1] - runs[:, 0] >= shortest].tolist()]


def _best_phase(costs: NDArray[np.float64], start: int, end: int, period: int) -> int:
    """Where the first copy should begin, so that copies part where layers do."""
    firsts = np.arange(start, min(start + period, end - 2 * period + 1))
    return int(firsts[np.argmin(costs[firsts + period])])


def _unit(members: list[Node]) -> Node:
    return members[0] if len(members) == 1 else group("part", members)


def _worth_folding(copies: list[Node]) -> bool:
    if len(copies) < 2 or sum(copy.size for copy in copies) < FEWEST_LEAVES:
        return False
    # Query, key and value projections are alike too, but are no stack of layers.
    chained = all(not set(a.writes).isdisjoint(b.reads) for a, b in pairwise(copies))
    return chained or len(copies) >= MANY_COPIES


def _named_alike(copies: list[Node]) -> bool:
    """A U-Net's `down, widen` and `up, widen` may be built alike, but folding hides the U."""
    names = {tuple(DIGITS.sub("", c.module or c.label) for c in copy.children) for copy in copies}
    return len(names) == 1


def _repeat(copies: list[Node]) -> Node:
    if len(copies) < MANY_COPIES:
        return _stack("repeat", copies)
    node = group("repeat", [copies[0], _stack("rest", copies[1:])])
    node.copies = len(copies)
    return node


def _stack(form: Form, copies: list[Node], most: int = MOST_IN_MODULE) -> Node:
    members = copies
    if len(copies) > most:
        step = COPY_BATCH
        while len(copies) > step * MOST_IN_PART:
            step *= BATCH_GROWTH
        batches = [copies[start : start + step] for start in range(0, len(copies), step)]
        members = [_stack("rest", b, MOST_IN_PART) if len(b) > 1 else b[0] for b in batches]
    node = group(form, members)
    node.copies = len(copies)
    return node
