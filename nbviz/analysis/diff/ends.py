"""Pair the inputs of two runs, and their outputs."""

from __future__ import annotations

from nbviz.analysis.diff.align import Pairing
from nbviz.analysis.diff.arrays import Sketches, long_axes
from nbviz.analysis.diff.dataflow import is_recorded
from nbviz.analysis.diff.nearest import SAME
from nbviz.analysis.diff.value_pairing import ALIKE, VALUES, Link
from nbviz.ir import Var


def paired_ends(olds: list[Var], news: list[Var], *, are_inputs: bool) -> list[tuple[Var, Var]]:
    """Across frameworks: inputs by name, then like values, then by order if nothing is missing."""
    pairing: Pairing[Var] = Pairing()
    sketches = Sketches()
    if are_inputs:
        pairing.extend(pairing.unique(olds, news, lambda var: var.name))
    distances = [
        (VALUES.layout(first, second)[0], at, place)
        for at, old in enumerate(olds)
        for place, new in enumerate(news)
        if old.size == new.size and (first := sketches[old]) and (second := sketches[new])
    ]
    for distance, at, place in sorted(distances):
        if distance <= (SAME if are_inputs else ALIKE):
            pairing.add(olds[at], news[place])
    pairing.extend(pairing.unique(olds, news, lambda var: var.name))
    if len(olds) == len(news):
        pairing.extend(pairing.unique(olds, news, lambda var: var.size))
        pairing.extend(zip(*pairing.free(olds, news), strict=True))
    elif olds and news and olds[0].size == news[0].size:
        pairing.add(olds[0], news[0])
    return [(old, pairing.forward[old]) for old in olds if old in pairing.forward]


def end_links(pairs: list[tuple[Var, Var]], *, is_across: bool) -> list[Link]:
    """Channels may be first on one side and last on the other, but nothing else may move."""
    sketches, links = Sketches(), []
    for old, new in pairs:
        if is_recorded(old) and is_recorded(new):
            first, second, axes = sketches[old], sketches[new], None
            may_move = is_across or long_axes(old.shape) != long_axes(new.shape)
            if first and second and old.size == new.size and may_move:
                axes = VALUES.layout(first, second, moves_only=True)[1]
            links.append(Link(old, new, axes, "certain"))
    return links
