"""Where NaN began, from the summaries of a program's values and gradients."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from nbviz.analysis.kinds import family, op_kind
from nbviz.program import Block, Op, Program, Var

if TYPE_CHECKING:
    from nbviz.tensors import Summary

_ALLOCATORS = {"empty", "empty2", "emptylike", "emptystrided", "newempty", "newemptystrided"}


@dataclass(frozen=True)
class NanFinding:
    """The first NaN of a program, and the infinity that led to it, if one did."""

    op: Op
    phase: Literal["forward", "backward", "input"]
    """The pass in which `op` made the NaN. With `input`, no op made it: `op` only read it."""
    var: Var
    """What holds the NaN: a result, an operand's gradient, or an input or weight."""
    inf_op: Op | None = None
    """The op that made the infinity. It is `None` too if an input or weight brought it."""
    inf_var: Var | None = None
    inf_in_gradient: bool = False

    @property
    def message(self) -> str:
        """The finding in a sentence or two, for people."""
        op = _describe(self.op)
        if self.phase == "input":
            return f"No op made the NaN: it is already in {self.var.name}, which {op} reads."
        where = "the backward pass of " if self.phase == "backward" else ""
        message = f"NaN began in {where}{op}."
        if self.inf_op is not None:
            where = "the backward pass of " if self.inf_in_gradient else ""
            return f"{message} An inf from {where}{_describe(self.inf_op)} led to it."
        if self.inf_var is not None:
            return f"{message} An inf in {self.inf_var.name} led to it."
        return message


def nan_origin(program: Program) -> Op | None:
    """The first op that made a NaN from operands without one, forward or else backward."""
    finding = find_nan(program)
    return finding.op if finding is not None and finding.phase != "input" else None


def find_nan(program: Program) -> NanFinding | None:
    """Like `nan_origin`, with the pass, the cause, and NaN that came in from outside."""
    slots = [slot for op in program.ops for slot in (*op.inputs.values(), *op.outputs.values())]
    if not any(var.is_measured for slot in slots for var in slot):
        return None
    ops = list(_in_run_order(program.global_block()))
    return _find_forward(ops, program) or _find_backward(ops)


def _in_run_order(block: Block) -> Iterator[Op]:
    for op in block.ops:
        yield from _inside(op)
        yield op


def _inside(op: Op) -> Iterator[Op]:
    for body in op.blocks:
        yield from _in_run_order(body)


def _find_forward(ops: list[Op], program: Program) -> NanFinding | None:
    feeds = set(program.feeds)
    brought_in = filled_in = None
    garbage: set[Var] = set()
    for op in ops:
        if family(op.type) in _ALLOCATORS:
            garbage.update(op.output_vars)
            continue
        made = [var for var in op.output_vars if _holds_nan(var) and var not in feeds]
        if not made or any(_holds_nan(var) for body in op.blocks for var in body.results):
            continue
        if garbage.intersection(op.input_vars):
            garbage.update(made)
        # Stored arrays are left unread, unless an op that reads them has a NaN to explain.
        elif read := _first(var for var in op.input_vars if _has_nan(var.summary)):
            if read in feeds or read.role != "value":
                brought_in = brought_in or NanFinding(op, "input", read)
        elif op_kind(op) == "shape":
            filled_in = filled_in or NanFinding(op, "forward", made[0])
        else:
            return NanFinding(op, "forward", made[0], *_trace_inf(op))
    # Libraries fill arrays with NaN as the other side of a `where`, and that is harmless.
    is_harmless = program.fetches and not any(map(_holds_nan, program.fetches))
    return brought_in or (None if is_harmless else filled_in)


def _holds_nan(var: Var) -> bool:
    return var.role == "value" and var.is_summarized and _has_nan(var.summary)


def _find_backward(ops: list[Op]) -> NanFinding | None:
    suspects = [
        (op, var)
        for op in reversed(ops)
        if not any(inner.nan_in_backward for inner in _inside(op))
        for var in op.input_vars
        if _has_nan(var.grad_summary) and not any(_has_nan(v.grad_summary) for v in op.output_vars)
    ]
    if not suspects:
        return None
    # A gradient is a sum over the value's readers, so the summaries alone cannot tell them apart.
    op, var = next((pair for pair in suspects if pair[0].nan_in_backward), suspects[0])
    inf_op, inf_var = _trace_gradient_inf(op, ops)
    if inf_op is not None:
        return NanFinding(op, "backward", var, inf_op, inf_var, inf_in_gradient=True)
    return NanFinding(op, "backward", var, *_trace_inf(op))


def _trace_inf(op: Op) -> tuple[Op | None, Var | None]:
    """Follow infinite operands upstream, to the op that made one from finite operands."""
    maker: Op | None = op
    found = None
    while maker and (var := _infinite_operand(maker)):
        maker, found = var.producer, var
    return (maker, found) if found else (None, None)


def _infinite_operand(op: Op) -> Var | None:
    """+inf comes first, since −inf is often a mask, which an exponential turns into zero."""
    positive = _first(var for var in op.input_vars if var.summary and var.summary.posinf)
    if positive or family(op.type) in ("exp", "exp2", "expm1"):
        return positive
    return _first(var for var in op.input_vars if _has_inf(var.summary))


def _trace_gradient_inf(op: Op, ops: list[Op]) -> tuple[Op | None, Var | None]:
    """Follow infinite gradients downstream, to the op whose backward pass made one."""

    def infinite(reader: Op) -> Var | None:
        return _first(var for var in reader.output_vars if _has_inf(var.grad_summary))

    maker = found = None
    var = infinite(op)
    for reader in ops[ops.index(op) + 1 :]:
        if var in reader.input_vars:
            maker, found = reader, var
            var = infinite(reader) or var
    return maker, found


def _first(candidates: Iterable[Var]) -> Var | None:
    return next(iter(candidates), None)


def _has_nan(summary: Summary | None) -> bool:
    return summary is not None and bool(summary.nan)


def _has_inf(summary: Summary | None) -> bool:
    return summary is not None and bool(summary.posinf or summary.neginf)


def _describe(op: Op) -> str:
    path = ".".join(op.scope)
    scope = f" in {'layer ' if path[:1].isdigit() else ''}{path}" if path else ""
    return f"{op.type}{scope} ({op.location})" if op.location else f"{op.type}{scope}"
