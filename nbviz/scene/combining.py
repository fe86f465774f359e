"""A metric's number for each box: its own, and for a group those in it, combined."""

from __future__ import annotations

import math
from collections.abc import Iterable

from nbviz.outline.nodes import Node
from nbviz.runs.metric import Metric
from nbviz.scene.own_numbers import COMBINES, Combine
from nbviz.scene.scene import Scene


def box_numbers(scene: Scene, metric: Metric) -> dict[Node, float]:
    homes = scene.nodes_by_key
    known = {key: n for key, n in metric.numbers.items() if n is not None and key in homes}
    combine, _ = COMBINES[metric.combine]
    if metric.combine != "last" and any(map(math.isnan, known.values())):
        combine = _minding_nan(combine)
    is_shared = metric.combine == "sum" and any(len(homes[key]) > 1 for key in known)
    by_steps = not is_shared and metric.combine not in ("mean", "median")
    numbers = (_by_steps if by_steps else _at_once)(scene, known, combine) if known else {}
    numbers.pop(scene.root, None)
    return numbers


def boxes_around(scene: Scene, keys: Iterable[object]) -> set[Node]:
    """The boxes of these keys, with the groups that hold them."""
    found: set[Node] = set()
    pending = [node for key in keys for node in scene.nodes_by_key.get(key, ())]
    while pending:
        if (node := pending.pop()) not in found and node.parent:
            found.add(node)
            pending.append(node.parent)
    return found


def _by_steps(scene: Scene, known: dict[object, float], combine: Combine) -> dict[Node, float]:
    """The quick way, where a group's number follows from those of its children."""
    homes = scene.nodes_by_key
    numbers: dict[Node, float] = {}
    for key, number in known.items():
        for node in homes[key]:
            numbers[node] = combine([numbers[node], number]) if node in numbers else float(number)
    for group in reversed(scene.groups.values()):
        if inside := [numbers[node] for node in (*group.children, group) if node in numbers]:
            numbers[group] = combine(inside)
    return numbers


def _at_once(scene: Scene, known: dict[object, float], combine: Combine) -> dict[Node, float]:
    """Each key counts once in a group."""
    held: dict[Node, dict[object, float]] = {}
    for key, number in known.items():
        for node in scene.nodes_by_key[key]:
            held.setdefault(node, {})[key] = float(number)
    for group in reversed(scene.groups.values()):
        inside: dict[object, float] = {}
        for node in (*group.children, group):
            inside.update(held.get(node, ()))
        if inside:
            held[group] = inside
    return {node: combine([*inside.values()]) for node, inside in held.items()}


def _minding_nan(combine: Combine) -> Combine:
    return lambda numbers: math.nan if any(map(math.isnan, numbers)) else combine(numbers)
