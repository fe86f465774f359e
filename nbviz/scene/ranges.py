"""The largest magnitude of each result, without the fills of masks.

Statistics alone cannot tell a fill from an outlier, which is what a user looks for. So a fill must
also have a source: a number that the op was given, or an operand that is filled.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from nbviz.ir import Var
from nbviz.outline.nodes import Node
from nbviz.scene.scene import Scene
from nbviz.tensors import Summary
from nbviz.tensors.stats.outliers import LOW_FILL

GAP = 20
"""A fill is this many times as large as the values beside it."""
DRIFT = 64
"""Masks are added up and scores are scaled, which changes a fill by less than this factor."""


class Range(NamedTuple):
    node: Node
    magnitude: float
    is_exact: bool = True


def ranges(scene: Scene) -> Iterator[Range]:
    """A mask itself has no range. Of masked scores, it is that of the others."""
    fills: dict[Var, float] = {}
    for node, var in scene.measured:
        summary = var.summary if var.role == "value" and var.is_summarized else None
        if summary is None or summary.kind in ("int", "bool"):  # Token ids are no activations.
            continue
        ends = _ends(summary)
        if _is_made_up(node) and not any(ends) and not summary.nan:
            continue  # These zeros are no dead layer.
        filled = [end for end in ends if _is_fill(end, summary, node, fills)]
        if filled:
            fills[var] = abs(filled[0])
        if summary.nan and scene.nan:  # A NaN that is discarded hides no other number.
            yield Range(node, math.nan)
        elif not filled and ends:
            yield Range(node, max(map(abs, ends)))
        elif filled and not _is_mask(summary):
            yield _beside_fill(node, summary, filled)


def _is_made_up(node: Node) -> bool:
    return node.form == "op" and not (node.reads or node.stubs or node.rows)


def _ends(summary: Summary) -> list[float]:
    infinite = [-math.inf] * bool(summary.neginf) + [math.inf] * bool(summary.posinf)
    return [float(end) for end in (summary.min, summary.max) if end is not None] + infinite


def _is_mask(summary: Summary) -> bool:
    """Whether it holds one number besides zero."""
    others = {end for end in _ends(summary) if end}
    if len(others) != 1:
        return False
    if summary.mean is None or summary.finite == summary.zeros:
        return True
    share = 1 - summary.zeros / summary.finite
    return math.isclose(summary.mean, others.pop() * share, rel_tol=1e-4)


def _is_fill(end: float, summary: Summary, node: Node, fills: dict[Var, float]) -> bool:
    if abs(end) < -LOW_FILL:
        return False
    if _is_mask(summary):
        return _is_made_up(node) or _has_source(end, node, fills)
    return abs(end) > GAP * summary.typical and _has_source(end, node, fills)


def _has_source(end: float, node: Node, fills: dict[Var, float]) -> bool:
    if node.op is None or node.form == "input":
        return all(map(_given_fill, node.writes))
    numbers = [abs(number) for number in node.op.attrs.values() if isinstance(number, int | float)]
    for var in (*node.reads, *node.stubs, *(var for _, var in node.rows)):
        fill = fills.get(var) or _given_fill(var)
        if fill and var.size == 1:
            numbers.append(fill)
        elif fill and (end == -math.inf or fill / DRIFT <= abs(end) <= fill * DRIFT):
            return True
    # Half precision rounds the number.
    return any(math.isclose(abs(end), number, rel_tol=0.01) for number in numbers)


def _given_fill(var: Var) -> float | None:
    """The fill of a constant, or of a mask that was handed to the model."""
    is_given = var.role in ("constant", "buffer") or (var.role == "value" and not var.producer)
    summary = var.summary if is_given else None
    if summary is None or not _is_mask(summary) or not (summary.zeros or var.role != "value"):
        return None
    fill = max(map(abs, _ends(summary)))
    return fill if fill >= -LOW_FILL else None


def _beside_fill(node: Node, summary: Summary, filled: list[float]) -> Range:
    """A finite fill hides one extreme, for which the histogram has a bound."""
    hides_extreme = any(map(math.isfinite, filled))
    ends = _ends(summary)
    if hides_extreme and summary.histogram:
        ends += summary.histogram.low, summary.histogram.high
    magnitude = max((abs(end) for end in ends if end not in filled), default=0)
    return Range(node, magnitude, is_exact=not hides_extreme)
