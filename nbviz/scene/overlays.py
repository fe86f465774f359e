"""Numbers to colour boxes by, combined up the groups."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nbviz.errors import NbvizError
from nbviz.outline.nodes import Node
from nbviz.scene.look import OVERLAY_COLOURS, in_flop_units
from nbviz.scene.nan_marks import GRADIENT_NAN
from nbviz.scene.own_numbers import Combine, combiner, place_numbers
from nbviz.scene.ranges import Range, ranges
from nbviz.scene.scene import Scene
from nbviz.tensors import format_bytes, format_count, format_number

NAMES = ("kind", "parameters", "flops", "memory", "range", "gradient")
ColorBy = str | Mapping[Any, float] | tuple[Mapping[Any, float], str | Combine]
"""One of `NAMES`, or the user's own number for op ids and scopes, with how groups combine them."""

HEAT, ZERO, NONFINITE = (OVERLAY_COLOURS[name] for name in ("heat", "zero", "nonfinite"))
STRONGEST = 0.6
"""Boxes are tinted with `HEAT`, up to this opacity, which leaves their text readable."""
OFF_SCALE = 0.3
"""The opacity of the other two colours."""


@dataclass(frozen=True)
class Overlay:
    title: str
    numbers: dict[Node, float]
    """Nodes with nothing to say are left out, as are those whose number is unknown."""
    format: Callable[[float], str] = format_number
    partial: frozenset[Node] = frozenset()
    """Nodes whose number is only a lower bound."""
    is_magnitude: bool = False
    """Whether 0, inf and NaN are signs of trouble, with colours of their own beside the scale."""
    zeros: frozenset[Node] = frozenset()
    """Nodes whose largest magnitude hides one that is exactly 0."""

    @cached_property
    def bounds(self) -> tuple[float, float] | None:
        """`None` if no number is on the scale."""
        finite = filter(math.isfinite, self.numbers.values())
        scaled = [number for number in finite if number or not self.is_magnitude]
        return (min(scaled), max(scaled)) if scaled else None

    @property
    def is_logarithmic(self) -> bool:
        low, high = self.bounds or (0, 0)
        return low > 0 and high > 50 * low

    @property
    def legend(self) -> str:
        return self.title + (" (log scale)" if self.is_logarithmic else "")

    @cached_property
    def swatches(self) -> list[tuple[str, str]]:
        """The colours in use beside the scale, and what they mean."""
        off = {format_number(n) for n in self.numbers.values() if self._colour(n) != HEAT}
        nonfinite = " or ".join(sorted(off - {"0"}))
        meanings = {ZERO: "exactly 0" if self.zeros or "0" in off else "", NONFINITE: nonfinite}
        return [(colour, meaning) for colour, meaning in meanings.items() if meaning]

    def tint(self, node: Node) -> tuple[str, float]:
        """A colour and its opacity."""
        number = self.numbers[node]
        if (colour := self._colour(number)) != HEAT:
            return colour, OFF_SCALE
        low, high = self.bounds or (0, 0)
        if not low < number < high:
            share = float(number >= high)
        elif self.is_logarithmic:
            share = (math.log(number) - math.log(low)) / (math.log(high) - math.log(low))
        else:
            share = (number / 2 - low / 2) / (high / 2 - low / 2)
        return HEAT, round(STRONGEST * (0.06 + 0.94 * share), 2)

    def text(self, node: Node) -> str:
        return ("≥ " if node in self.partial else "") + self.format(self.numbers[node])

    def _colour(self, number: float) -> str:
        if math.isnan(number) or (self.is_magnitude and math.isinf(number)):
            return NONFINITE
        return ZERO if self.is_magnitude and number == 0 else HEAT


def overlay(scene: Scene, color_by: ColorBy) -> Overlay | None:
    """`None` stands for colours by op kind."""
    match color_by:
        case Mapping() as given:
            return _custom(scene, given, "sum")
        case (Mapping() as given, how):
            return _custom(scene, given, how)
        case "kind":
            return None
        case "parameters":
            return _of_totals(scene, "Parameters, summed", "parameters", None, format_count)
        case "flops":
            return _of_totals(scene, "FLOPs, summed", "flops", "unknown_flops", _format_flops)
        case "memory":
            title = "Activation memory, summed"
            return _of_totals(scene, title, "activation_bytes", "unknown_bytes", format_bytes)
        case "range":
            return _of_values(scene, "Activation range: largest magnitude", ranges(scene))
        case "gradient":
            norms = _of_values(scene, "Gradient norm: largest", _gradient_norms(scene))
            return replace(norms, format=_format_norm)
    raise NbvizError(
        f"color_by must be one of {NAMES}, a dict of numbers, or a pair of that dict and how groups"
        f" combine them, not {color_by!r}"
    )


def _format_flops(count: int) -> str:
    amount, unit = in_flop_units(count)
    return f"{float(f'{amount:.3g}'):g}{unit}"


def _of_totals(
    scene: Scene, title: str, total: str, unknown: str | None, format: Callable[[int], str]
) -> Overlay:
    nodes, totals = scene.outline.nodes[1:], scene.totals
    numbers = {node: float(n) for node in nodes if (n := getattr(totals[node], total))}
    groups = scene.groups.values()
    partial = frozenset(node for node in groups if unknown and getattr(totals[node], unknown))
    return Overlay(title, numbers, lambda number: format(int(number)), partial)


def _of_values(scene: Scene, title: str, measured: Iterable[Range]) -> Overlay:
    own: dict[Node, list[float]] = defaultdict(list)
    bounded = set()
    for node, magnitude, is_exact in measured:
        own[node].append(magnitude)
        if not is_exact:
            bounded.add(node)
    held = _gather(scene, own)
    numbers = {node: _largest(inside) for node, inside in held.items()}
    zeros = frozenset(node for node, inside in held.items() if numbers[node] and 0 in inside)
    return Overlay(title, numbers, partial=frozenset(bounded), is_magnitude=True, zeros=zeros)


def _largest(numbers: list[float]) -> float:
    return math.nan if any(map(math.isnan, numbers)) else max(numbers)


def _gradient_norms(scene: Scene) -> Iterator[Range]:
    for node, var in scene.measured:
        if (summary := var.grad_summary) is None:
            continue
        if summary.nan or summary.posinf or summary.neginf:
            yield Range(node, math.nan if summary.nan else math.inf)
        elif (norm := summary.norm) is not None:
            yield Range(node, norm)


def _format_norm(norm: float) -> str:
    """On a box, a bare "NaN" means one of the forward pass."""
    return GRADIENT_NAN if math.isnan(norm) else format_number(norm)


def _custom(scene: Scene, given: Mapping[Any, float], how: object) -> Overlay:
    combine, words = combiner(how)
    own = place_numbers(scene, given)
    numbers = {
        node: inside[0] if len(own.get(node, ())) == 1 else combine(inside)
        for node, inside in _gather(scene, own).items()
    }
    return Overlay(f"Your numbers, {words}", numbers)


def _gather(scene: Scene, own: dict[Node, list[float]]) -> dict[Node, list[float]]:
    """The numbers in each node. A group's own stand in place of those of its members."""
    held = dict(own)
    for node in reversed(scene.groups.values()) if own else ():
        if node not in own:
            inside = [number for child in node.children for number in held.get(child, ())]
            if inside:
                held[node] = inside
    return held


def describe_overlay(scene: Scene, shown: Overlay) -> dict[str, Any]:
    """For the viewer: the boxes that have each number, with its tint and text."""
    limit = 1e308  # JSON has no infinity, and NaN ranks with it.
    places = scene.outline.places
    alike: dict[tuple[float, bool], list[Node]] = defaultdict(list)
    for node, number in shown.numbers.items():
        alike[number, node in shown.partial].append(node)
    return {
        "title": shown.legend,
        "bounds": shown.bounds and [shown.format(bound) for bound in shown.bounds],
        "swatches": shown.swatches,
        "zeros": [ZERO, sorted(places[node] for node in shown.zeros)],
        "levels": [
            (
                [places[node] for node in nodes],
                shown.tint(nodes[0]),
                shown.text(nodes[0]),
                limit if math.isnan(number) else max(-limit, min(limit, number)),
            )
            for (number, _), nodes in alike.items()
        ],
    }
