"""The largest magnitude of each result, without the fills of masks.

Statistics alone cannot tell a fill from an outlier, which is what a user looks for. So a fill must
also have a source: a number that the op was given, or an operand that is filled.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from nbviz.ir import Block, Op, Program, Var
from nbviz.tensors import Summary
from nbviz.tensors.stats.outliers import LOW_FILL

GAP = 20
"""A fill is this many times as large as the values beside it."""
DRIFT = 64
"""Masks are added up and scores are scaled, which changes a fill by less than this factor."""


class Range(NamedTuple):
    magnitude: float
    is_exact: bool = True
    """Otherwise it is a lower bound."""


def ranges(program: Program, *, nan_matters: bool = True) -> dict[Var, Range]:
    """Of inputs and results. A mask itself has none; of masked scores, it is that of the others."""
    found: dict[Var, Range] = {}
    fills: dict[Var, float] = {}
    for op, var in _results(program):
        summary = var.summary if var.role == "value" and var.is_summarized else None
        if summary is None or summary.kind in ("int", "bool"):  # Token ids are no activations.
            continue
        ends = _ends(summary)
        if _is_made_up(op) and not any(ends) and not summary.nan:
            continue  # These zeros are no dead layer.
        filled = [end for end in ends if _is_fill(end, summary, op, fills)]
        if filled:
            fills[var] = abs(filled[0])
        if summary.nan and nan_matters:  # A NaN that is discarded hides no other number.
            found[var] = Range(math.nan)
        elif not filled and ends:
            found[var] = Range(max(map(abs, ends)))
        elif filled and not _is_mask(summary):
            found[var] = _beside_fill(summary, filled)
    return found


def _results(program: Program) -> Iterator[tuple[Op | None, Var]]:
    """In running order, with the op that made each, or `None` for an input."""
    feeds = dict.fromkeys(program.feeds)

    def of_block(block: Block) -> Iterator[tuple[Op | None, Var]]:
        for op in block.ops:
            for body in op.blocks:
                yield from ((op, var) for var in body.args)
                yield from of_block(body)
            yield from ((op, var) for var in op.output_vars if var not in feeds)

    yield from ((None, var) for var in feeds)
    yield from of_block(program.global_block())


def _is_made_up(op: Op | None) -> bool:
    return op is not None and not op.blocks and not any(op.inputs.values())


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


def _is_fill(end: float, summary: Summary, op: Op | None, fills: dict[Var, float]) -> bool:
    if abs(end) < -LOW_FILL:
        return False
    if op is None:
        return _is_mask(summary) and summary.zeros > 0
    if _is_mask(summary):
        return _is_made_up(op) or _has_source(end, op, fills)
    return abs(end) > GAP * summary.typical and _has_source(end, op, fills)


def _has_source(end: float, op: Op, fills: dict[Var, float]) -> bool:
    numbers = [abs(number) for number in op.attrs.values() if isinstance(number, int | float)]
    for var in (*op.input_vars, *(var for body in op.blocks for var in body.results)):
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


def _beside_fill(summary: Summary, filled: list[float]) -> Range:
    """A finite fill hides one extreme, for which the histogram has a bound."""
    hides_extreme = any(map(math.isfinite, filled))
    ends = _ends(summary)
    if hides_extreme and summary.histogram:
        ends += summary.histogram.low, summary.histogram.high
    magnitude = max((abs(end) for end in ends if end not in filled), default=0)
    return Range(magnitude, is_exact=not hides_extreme)
