"""Dynamic sizes. The file has a placeholder of 1 for each, which is often not what a run gives."""

from __future__ import annotations

import math
from collections.abc import Sequence

from nbviz.formats.tflite.dialect import DIALECT
from nbviz.formats.tflite.parsing import MAX_RANK
from nbviz.ir import Dim, Op, Program, Shareable, Var
from nbviz.ir.dialect import family

_REARRANGING = frozenset({"CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE", "TRANSPOSE"})
_KINDS_THAT_KEEP_THE_BATCH = frozenset(
    {"activation", "conv", "elementwise", "linear", "norm", "pool", "resample"}
)
_ONE_EXAMPLE = "The batch size is dynamic. Shapes and costs are those of a batch of 1."


def settle_sizes(program: Program) -> None:
    """Take a dynamic batch as one example, as LiteRT does, and follow that through the ops."""
    batched = [var for var in program.feeds if var.shape and var.shape[0] is None]
    for var in batched:
        var.shape = (1, *(var.shape or ())[1:])
    if batched:
        program.notes.append(Shareable(_ONE_EXAMPLE))
    for op in program.global_block().ops:
        for var in op.output_vars:
            if var.shape and None in var.shape:
                _settle(var, op)


def _settle(var: Var, op: Op) -> None:
    shape = list(var.shape or ())
    source = (op.inputs.get("input") or [Var("")])[0]
    if op.type in _REARRANGING:
        if shape.count(None) == 1 and source.size is not None:
            shape[shape.index(None)] = _quotient(source.size, [n for n in shape if n is not None])
    elif op.type == "FULLY_CONNECTED" and not op.attrs.get("keep_num_dims"):
        weights = (op.inputs.get("weights") or [Var("")])[0].shape
        if shape[0] is None and source.size is not None and weights:
            shape[0] = _quotient(source.size, weights[-1:])
    elif shape[0] is None and _keeps_the_batch(op, len(shape)):
        batches = {
            each.shape[0]
            for each in op.input_vars
            if each.shape and each.origin.declared[0] is None and each.dtype != "resource"
        }
        shape[0] = batches.pop() if len(batches) == 1 else None
    var.shape = tuple(shape)


def _quotient(size: int, others: Sequence[Dim]) -> int | None:
    step = math.prod(n if isinstance(n, int) else 0 for n in others)
    return size // step if step and size % step == 0 else None


def _keeps_the_batch(op: Op, rank: int) -> bool:
    if op.type == "CONCATENATION":
        return op.attrs.get("axis", 0) not in (0, -rank)
    if op.type in ("PAD", "PADV2", "MIRROR_PAD"):
        return (paddings := _constant(op, "paddings")) is not None and not any(paddings[:2])
    if op.type in ("MEAN", "SUM", "REDUCE_MAX", "SPLIT", "SPLIT_V"):
        inner = len((op.inputs.get("input") or [Var("")])[0].shape or ())
        return (axes := _constant(op, "axis")) is not None and {0, -inner}.isdisjoint(axes)
    if op.type == "GATHER":
        return any(var.role != "value" for var in op.inputs.get("params", ())) and not op.attrs.get(
            "axis"
        )
    return DIALECT.kind_of.get(family(op.type)) in _KINDS_THAT_KEEP_THE_BATCH


def _constant(op: Op, slot: str) -> list[int] | None:
    for var in op.inputs.get(slot, ()):
        if var.stored is not None and var.dtype in ("int32", "int64") and var.storage is None:
            return list(var.stored().ravel()[: 2 * MAX_RANK].tolist())
    return None
