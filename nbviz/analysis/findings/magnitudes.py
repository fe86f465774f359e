"""Values near the limit of float16, and channels far larger than the rest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nbviz.analysis.findings.graph import Graph, channel_axis, values_read
from nbviz.analysis.kinds import op_kind
from nbviz.analysis.nan import NanFinding
from nbviz.analysis.ranges import ranges
from nbviz.formatting import format_number
from nbviz.ir import Finding, Op, Var
from nbviz.tensors import Summary, as_array

FLOAT16_MAX = 65504
NEAR_LIMIT = FLOAT16_MAX / 2
SMALLEST_OUTLIER, SMALLEST_OF_A_NORM = 100, 500
"""Healthy layers have channels of 50, and the learned gain of a last norm makes some of 250."""
OVER_TYPICAL = 100
"""A channel is an outlier if its median is this many times the median magnitude of its tensor."""
SMALLEST_SPIKE, SPIKE_OVER_TYPICAL = FLOAT16_MAX / 10, 1000
"""At a few positions, healthy transformers reach 3,000, and ten thousand times their median."""
JUMP = 20
"""A value is a cause of its own if it is this many times the large ones before it."""
_FEWEST_ELEMENTS = 16


@dataclass
class _Cause:
    first: Var
    largest: Var
    magnitude: float
    is_sudden: bool


def large_values(
    graph: Graph, nan: NanFinding | None, *, growth_is_explained: bool
) -> Iterator[Finding]:
    """Each value inherits the cause of those that it is made from."""
    measured = ranges(graph.program, nan_matters=False)
    sizes = {var: size for var, (size, is_exact) in measured.items() if is_exact}
    causes: list[_Cause] = []
    inherited = {
        var: _Cause(var, var, sizes[var], False)
        for var in graph.program.feeds
        if _is_large(var, sizes.get(var, 0))
    }
    for op in graph.ops:
        known = (inherited[var] for var in values_read(op) if var in inherited)
        before = max(known, key=lambda cause: cause.magnitude, default=None)
        for var in op.output_vars:
            cause, size = before, sizes.get(var, 0)
            if size >= SMALLEST_OUTLIER and _is_narrow(graph, op, var) and _is_large(var, size):
                is_sudden = size > JUMP * _largest_operand(op, sizes)
                if cause is None or (is_sudden and size > JUMP * cause.magnitude):
                    causes.append(cause := _Cause(var, var, size, is_sudden))
                elif size > cause.magnitude:
                    cause.largest, cause.magnitude = var, size
            if cause is not None:
                inherited[var] = cause
    # The finding of a NaN names the infinity that led to it.
    told = inherited.get(nan.inf_var) if nan and nan.inf_var else None
    for cause in causes:
        if cause is not told and (cause.is_sudden or not growth_is_explained):
            yield _finding(graph, cause, sizes)


def _is_large(var: Var, size: float) -> bool:
    if math.isinf(size) and var.dtype != "float16":
        return False  # Such as log(0), which is no matter of range.
    return size >= NEAR_LIMIT or _is_outlier(var, size)


def _is_outlier(var: Var, size: float) -> bool:
    summary = var.summary
    if summary is None or summary.finite < _FEWEST_ELEMENTS or math.isinf(size):
        return False
    if not 0 < OVER_TYPICAL * summary.typical <= size:
        return False
    if size >= max(SMALLEST_SPIKE, SPIKE_OVER_TYPICAL * summary.typical):
        return True
    if var.producer is None or (size < SMALLEST_OF_A_NORM and _is_of_a_norm(var)):
        return False
    axis = channel_axis(var.producer, var)
    if axis is None or var.read is None or not (index := _largest_at(summary)):
        return False
    channel = as_array(var.read()[(slice(None),) * axis + (index[axis],)]).astype(np.float32)
    return bool(np.quantile(abs(channel), 0.5, method="lower") >= OVER_TYPICAL * summary.typical)


def _is_of_a_norm(var: Var) -> bool:
    while (op := var.producer) and op_kind(op) == "shape" and op.input_vars:
        var = op.input_vars[0]
    return op is not None and op_kind(op) == "norm"


def _largest_at(summary: Summary) -> tuple[int, ...] | None:
    return summary.argmax if abs(summary.max or 0) >= abs(summary.min or 0) else summary.argmin


def _is_narrow(graph: Graph, op: Op, var: Var) -> bool:
    """Whether half precision would hold it. Sums, and the squares inside a norm, stay float32."""
    if var.dtype == "float16" or op_kind(op) in ("linear", "conv", "embedding"):
        return True
    if op_kind(op) in ("reduce", "loss") or var.size == 1:
        return False
    depth = len(op.scope)
    return var in graph.program.fetches or any(
        reader.scope[:depth] != op.scope for reader in graph.readers.get(var, ())
    )


def _largest_operand(op: Op, sizes: dict[Var, float]) -> float:
    return max((sizes.get(var, 0) for var in values_read(op)), default=0)


def _finding(graph: Graph, cause: _Cause, sizes: dict[Var, float]) -> Finding:
    var, op, size = cause.first, cause.first.producer, sizes[cause.first]
    assert op is not None and var.summary is not None and cause.largest.producer is not None
    is_outlier = _is_outlier(var, size)
    words = [f"{graph.name(op)} makes {_number(size)}{_place(op, var) if is_outlier else ''}"]
    if is_outlier:
        words.append(f"{_number(size / var.summary.typical)}× its typical value")
    if cause.magnitude > 1.5 * size:
        later = graph.name(cause.largest.producer)
        words.append(f"which grows to {_number(cause.magnitude)} at {later}")
    share = cause.magnitude / FLOAT16_MAX
    limit = f"{share:.0%} of float16's range" if share <= 1 else "past float16's limit of 65,504"
    message = ", ".join(words) + (f": {limit}." if share >= 0.01 else ".")
    return Finding("overflow" if cause.magnitude >= NEAR_LIMIT else "outlier", message, op, var)


def _number(number: float) -> str:
    return f"{number:,.0f}" if number < 1e7 else format_number(number)


def _place(op: Op, var: Var) -> str:
    if var.summary is None or not (index := _largest_at(var.summary)):
        return ""
    tokens = [labels[index[axis]] for axis, labels in var.labels.items()]
    place = f" at [{', '.join(map(str, index))}]{f' (“{tokens[0]}”)' if tokens else ''}"
    axis = channel_axis(op, var)
    return place if axis is None else f" in channel {index[axis]}{place}"
