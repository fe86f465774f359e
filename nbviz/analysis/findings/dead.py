"""Units of a ReLU that are too far below zero ever to fire.

That a unit is silent on one batch says little: healthy networks are sparse.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nbviz.analysis.findings.graph import Graph, channel_axis, values_read
from nbviz.formats.attention import values_of
from nbviz.formatting import format_number
from nbviz.ir import Finding, Op, Var
from nbviz.ir.dialect import family

_RECTIFIERS = frozenset(
    {"relu", "relu6", "clamp", "clampmin", "clip", "hardtanh", "max", "maximum"}
)
LEAST_SHARE = 0.25
MARGIN = 2
"""A dead unit's highest input is below zero by this many times its own spread, and this many
times the layer's highest. The second holds where the samples are few or all alike."""
_MANY, _FAR_BELOW = 32, -3
"""Fewer units than this may all be negative by chance, so they must also be this far below zero."""


def dead_units(graph: Graph) -> Iterator[Finding]:
    silenced: set[Var] = set()
    for op in graph.ops:
        operands = values_read(op)
        if operands and silenced.issuperset(operands):
            # After a layer that is all dead, there is no signal left to judge by.
            silenced.update(op.output_vars)
        elif family(op.type) in _RECTIFIERS and (finding := _check(graph, op)):
            yield finding
            if finding.var and finding.var.summary and not finding.var.summary.max:
                silenced.add(finding.var)


def _check(graph: Graph, op: Op) -> Finding | None:
    operands, result = [var for var in values_read(op) if (var.size or 0) > 1], op.output_vars[:1]
    if len(operands) != 1 or not result or not result[0].is_summarized:
        return None
    source, after = operands[0], result[0].summary
    before = source.summary if source.is_summarized else None
    if not (before and after and after.kind == "float" and before.shape == after.shape):
        return None
    if after.min != 0 or (before.min or 0) >= 0 or after.zeros < LEAST_SHARE * after.count:
        return None
    axis = channel_axis(source.producer, source) if source.producer else None
    units = 0 if axis is None else int(before.shape[axis] or 0)
    if axis is None or not units:
        return None
    samples = after.count // units
    if after.zeros == after.count and (units >= _MANY or (before.max or 0) < _FAR_BELOW):
        dead, highest = units, float(before.max or 0)
    elif source.read is not None and after.max:
        inputs = np.moveaxis(values_of(source), axis, 0).reshape(units, -1)
        tops = inputs.max(1)
        gap = MARGIN * np.maximum(np.ptp(inputs, axis=1), tops.max())
        is_dead = tops < (-gap if units >= _MANY else np.minimum(-gap, _FAR_BELOW))
        dead, highest = int(is_dead.sum()), float(tops[is_dead].max(initial=-np.inf))
    else:
        return None
    if dead < LEAST_SHARE * units:
        return None
    count = f"All {units:,}" if dead == units else f"{dead:,} of the {units:,}"
    message = (
        f"{count} units of {graph.name(op)} are dead: in {samples:,} "
        f"sample{'s' * (samples != 1)}, their input is never above {format_number(highest)}."
    )
    return Finding("dead", message, op, result[0])
