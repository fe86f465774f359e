"""Gradients that shrink or grow steadily on their way back through the layers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from nbviz.analysis.findings.graph import Graph, values_read
from nbviz.analysis.kinds import op_kind
from nbviz.formatting import format_number
from nbviz.ir import Finding, Op, Var

FACTOR = 1000
"""From the last layer to the first."""
_FEWEST_LAYERS = 4


class _Link(NamedTuple):
    length: int
    layer: tuple[Op, Var, float]
    """With its result, and the norm of that result's gradient."""
    before: _Link | None


def gradients_by_depth(graph: Graph) -> Iterator[Finding]:
    """By the gradients of results. Those of weights hide it: activations go the other way."""
    layers = _longest_chain(graph)
    if len(layers) < _FEWEST_LAYERS:
        return
    norms = [norm for _, _, norm in layers]
    decades = [math.log10(earlier / later) for earlier, later in pairwise(norms)]
    total, third = sum(decades), max(len(norms) // 3, 1)
    between_thirds = math.log10(median(norms[:third]) / median(norms[-third:]))
    # One small gate or scale is a step, and no trend.
    is_a_step = max(map(abs, decades)) > 0.6 * abs(total)
    if abs(total) < math.log10(FACTOR) or is_a_step or between_thirds / total < 0.4:
        return
    (first, var, at_first), (last, _, at_last) = layers[0], layers[-1]
    message = (
        f"Gradients {'explode' if total > 0 else 'vanish'} with depth: their norm goes from "
        f"{format_number(at_last)} at {graph.name(last)} to {format_number(at_first)} at "
        f"{graph.name(first)}, {len(decades)} layers earlier."
    )
    yield Finding("exploding-gradient" if total > 0 else "vanishing-gradient", message, first, var)


def _longest_chain(graph: Graph) -> list[tuple[Op, Var, float]]:
    """Of layers with weights, each of which reads from the one before."""
    links: dict[Var, _Link] = {}
    for op in graph.ops:
        before = (links[var] for var in values_read(op) if var in links)
        link = max(before, key=lambda each: each.length, default=None)
        result = op.output_vars[0] if op.output_vars else None
        norm = result.grad_summary.norm if result and result.grad_summary else None
        if result and norm and op_kind(op) in ("linear", "conv", "recurrent"):
            link = _Link(link.length + 1 if link else 1, (op, result, norm), link)
        if link is not None:
            links.update(dict.fromkeys(op.output_vars, link))
    chain, link = [], max(links.values(), key=lambda each: each.length, default=None)
    while link is not None:
        chain.append(link.layer)
        link = link.before
    return chain[::-1]
