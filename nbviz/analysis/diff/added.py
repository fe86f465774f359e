"""Tell the error that a layer adds from the error that it inherits, and may amplify.

An error that grows through a layer need not have been made there. So the layer is charged with
what differs in it: how far its weights moved, and how coarsely it rounds. Beyond that, it is
charged only with more growth than layers usually give.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from nbviz.analysis.diff.arrays import real
from nbviz.analysis.diff.comparison import JUMP, Comparison
from nbviz.analysis.diff.dataflow import is_matrix
from nbviz.analysis.diff.gap import Gap
from nbviz.analysis.diff.tolerance import rounding
from nbviz.ir import Op, Var
from nbviz.ir.var import element_bits

_GAIN_OF_THE_SAME_OP = 30


def added_errors(
    comparison: Comparison, moved: Mapping[Var, Gap], edited: Collection[Op]
) -> dict[Var, float]:
    """By the value from before. `moved` and `edited` are the weights and ops of `after`."""
    own = _own_errors(comparison, moved)
    added = {}
    for var, link in comparison.links.items():
        relative, inherited = comparison.gap(link).relative, comparison.inherited(var)
        is_moved = comparison.pairs.before.moved_from(var) in comparison.links
        noise = 0.0 if is_moved else own.get(link.after, 0.0)
        if not is_moved and real(var).dtype != real(link.after).dtype:
            noise = math.hypot(noise, rounding(real(var).dtype, real(link.after).dtype))
        is_same_op = link.evidence == "certain" and comparison.pairs.values.links.get(var) == link
        gain = _GAIN_OF_THE_SAME_OP if is_same_op and not noise else JUMP
        inherited *= 1 if link.after.producer in edited else gain
        beyond = (
            relative * math.sqrt(1 - (inherited / relative) ** 2) if relative > inherited else 0
        )
        added[var] = min(relative, max(noise, beyond))
    return added


def _own_errors(comparison: Comparison, moved: Mapping[Var, Gap]) -> dict[Var, float]:
    """For each value of `after`, the error that is to be expected since the last compared one."""
    flow = comparison.pairs.after
    compared = {link.after for link in comparison.links.values()}
    own: dict[Var, float] = {}
    for var, sources in flow.sources.items():
        weights = flow.weights.get(var.producer, ()) if var.producer else ()
        errors = [_from_weight(weight, moved.get(real(weight)), var) for weight in weights]
        errors.append(max((own.get(s, 0) for s in sources if s not in compared), default=0))
        own[var] = math.hypot(*errors, _from_codes(var) if var.producer else 0)
    return own


def _from_weight(weight: Var, gap: Gap | None, result: Var) -> float:
    if gap is None:
        return _from_codes(weight) if weight.dequantized and is_matrix(weight) else 0
    if is_matrix(weight):
        return gap.relative
    summary = real(result).summary if result.is_summarized else None
    size = math.hypot(summary.mean or 0, summary.std or 0) if summary else 0
    return min(gap.relative, gap.norms[2] / math.sqrt(weight.size or 1) / size) if size else 0


def _from_codes(var: Var) -> float:
    """Rounding to whole codes adds a noise of 1/√12 of one."""
    is_codes = "int" in (var.dtype or "") and (element_bits(var.dtype) or 64) <= 8
    summary = var.summary if is_codes else None
    return min(1, 12**-0.5 / summary.std) if summary and summary.std else 0
