"""Numbers to colour boxes by, summed or maximised up the groups."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from nbviz.errors import NbvizError
from nbviz.program import Var
from nbviz.scene.nodes import Node
from nbviz.scene.scene import Scene
from nbviz.tensors import format_bytes, format_count, format_number

NAMES = ("kind", "parameters", "flops", "memory", "range", "gradient")
ColorBy = str | Mapping[Any, float]
"""One of `NAMES`, or the user's own number for op ids and scopes."""

HEAT = "#f26b1d"
STRONGEST = 0.6
"""Boxes are tinted with `HEAT`, up to this opacity, which leaves their text readable."""


@dataclass(frozen=True)
class Overlay:
    title: str
    numbers: dict[Node, float]
    """Nodes with nothing to say are left out, as are those whose number is unknown."""
    format: Callable[[float], str] = format_number
    partial: frozenset[Node] = frozenset()
    """Groups whose sum lacks ops of unknown cost."""

    @cached_property
    def bounds(self) -> tuple[float, float]:
        finite = [number for number in self.numbers.values() if math.isfinite(number)]
        return min(finite, default=0), max(finite, default=0)

    @property
    def is_logarithmic(self) -> bool:
        low, high = self.bounds
        return low > 0 and high > 50 * low

    @property
    def legend(self) -> str:
        return self.title + (" (log scale)" if self.is_logarithmic else "")

    def tint(self, node: Node) -> float:
        scale = math.log if self.is_logarithmic else float
        low, high = map(scale, self.bounds)
        number = self.numbers[node]
        share = (scale(number) - low) / (high - low) if low < high and number < math.inf else 1
        return round(STRONGEST * (0.06 + 0.94 * max(0, share)), 2)

    def text(self, node: Node) -> str:
        return ("≥ " if node in self.partial else "") + self.format(self.numbers[node])


def overlay(scene: Scene, color_by: ColorBy) -> Overlay | None:
    """`None` stands for colours by op kind."""
    if isinstance(color_by, Mapping):
        return _custom(scene, color_by)
    match color_by:
        case "kind":
            return None
        case "parameters":
            return _of_totals(scene, "Parameters, summed", "parameters", None, format_count)
        case "flops":
            return _of_totals(scene, "FLOPs, summed", "flops", "unknown_flops", format_count)
        case "memory":
            title = "Activation memory, summed"
            return _of_totals(scene, title, "activation_bytes", "unknown_bytes", format_bytes)
        case "range":
            return _of_values(scene, "Activation range: largest magnitude", _magnitude)
        case "gradient":
            return _of_values(scene, "Gradient norm: largest", _gradient_norm)
    raise NbvizError(f"color_by must be one of {NAMES} or a dict of numbers, not {color_by!r}")


def _of_totals(
    scene: Scene, title: str, total: str, unknown: str | None, format: Callable[[int], str]
) -> Overlay:
    nodes, totals = scene.outline.nodes[1:], scene.totals
    numbers = {node: float(n) for node in nodes if (n := getattr(totals[node], total))}
    groups = scene.groups.values()
    partial = frozenset(node for node in groups if unknown and getattr(totals[node], unknown))
    return Overlay(title, numbers, lambda number: format(int(number)), partial)


def _of_values(scene: Scene, title: str, measure: Callable[[Var], float | None]) -> Overlay:
    own: dict[Node, float] = {}
    for node, var in scene.measured if scene.values else ():
        if number := measure(var):
            own[node] = max(number, own.get(node, 0))
    return Overlay(title, _roll_up(scene, own, max))


def _magnitude(var: Var) -> float | None:
    summary = var.summary if var.role == "value" and var.is_summarized else None
    if summary is None or "int" in (var.dtype or ""):  # Token ids are no activations.
        return None
    if summary.posinf or summary.neginf:
        return math.inf
    if summary.min is None or summary.max is None:
        return None
    return float(max(abs(summary.min), abs(summary.max)))


def _gradient_norm(var: Var) -> float | None:
    summary = var.grad_summary
    if summary is None:
        return None
    return math.inf if summary.posinf or summary.neginf else summary.norm


def _custom(scene: Scene, given: Mapping[Any, float]) -> Overlay:
    """A scope's own number stands for its group, in place of the sum of what is in it."""
    by_key: dict[object, Node] = {op.id: node for op, node in scene.outline.node_of.items()}
    for node in scene.outline.nodes[1:]:
        if node.form == "scope" or node.module:
            # A box stands for every scope that was unwrapped into it.
            outer = next((len(up.scope) for up in node.ancestors() if up.form == "scope"), 0)
            for end in range(outer + 1, len(node.scope) + 1):
                scope = node.scope[:end]
                for key in (scope, ".".join(scope), "/".join(scope)):
                    by_key.setdefault(key, node)
        by_key.setdefault(node.id, node)
    own: dict[Node, float] = {}
    for key, number in given.items():
        if key not in by_key:
            raise NbvizError(f"color_by has the key {key!r}, which is no op id and no scope")
        if not isinstance(number, Real) or math.isnan(number):
            raise NbvizError(f"color_by[{key!r}] is {number!r}, not a number")
        node = by_key[key]
        # Keys that share a box by scope describe the same work; ops that share one do not.
        is_op = isinstance(key, str) and "#" in key
        own[node] = own.get(node, 0) + float(number) if is_op else float(number)
    return Overlay("Your numbers, summed", _roll_up(scene, own, sum))


def _roll_up(
    scene: Scene, own: dict[Node, float], combine: Callable[[Iterable[float]], float]
) -> dict[Node, float]:
    numbers = dict(own)
    for node in reversed(scene.groups.values()):
        inside = [numbers[child] for child in node.children if child in numbers]
        if inside and node not in own:
            numbers[node] = combine(inside)
    return numbers


def describe_overlay(scene: Scene, shown: Overlay) -> dict[str, Any]:
    """For the viewer: the boxes that have each number, with its tint and text."""
    limit = 1e308  # JSON has no infinity.
    alike: dict[tuple[float, bool], list[Node]] = defaultdict(list)
    for node, number in shown.numbers.items():
        alike[number, node in shown.partial].append(node)
    return {
        "title": shown.legend,
        "bounds": [shown.format(bound) for bound in shown.bounds],
        "levels": [
            (
                [scene.outline.places[node] for node in nodes],
                shown.tint(nodes[0]),
                shown.text(nodes[0]),
                max(-limit, min(limit, number)),
            )
            for (number, _), nodes in alike.items()
        ],
    }
