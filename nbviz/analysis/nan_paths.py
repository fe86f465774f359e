"""Follow NaN upstream from the values where it matters to the ops that made it."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nbviz.analysis.kinds import op_kind
from nbviz.ir import Block, Op, Program, Var
from nbviz.ir.dialect import family

Cells = Any
"""Where in a value a NaN is sought: a mask over the cells of its overview, or `True` for all."""

_COPIES = {"cast", "clone", "contiguous", "convertelementtype", "detach", "identity", "to"}
_MIXING = ("diff", "glu", "indexadd", "max", "min", "quantize", "scatter")
"""Among elementwise ops and activations, these may move a NaN to other elements."""


class Cause(IntEnum):
    """How a NaN came to be. Of several, the lowest is the likeliest to be the user's fault."""

    COMPUTED = 0
    BROUGHT_IN = 1
    ADDED = 2
    """By an op whose operands had NaN elsewhere, or were not all summarised."""
    FILLED_IN = 3
    """On purpose, as libraries do for the other side of a `where`."""


class Origin(NamedTuple):
    cause: Cause
    op: Op
    var: Var


def origins(program: Program, ends: Iterable[Var]) -> list[Origin]:
    """The origins of the NaN in these values, by cause and then in running order."""
    search = _Search(program, ends)
    search.through(program.global_block())
    search.found.reverse()
    return sorted(search.found, key=lambda origin: origin.cause)


def holds_nan(var: Var) -> bool:
    """Reads no stored array."""
    return var.is_summarized and var.summary is not None and bool(var.summary.nan)


class _Search:
    def __init__(self, program: Program, ends: Iterable[Var]) -> None:
        self.found: list[Origin] = []
        self._outside = set(program.feeds)
        self._arguments = {var for block in program.blocks for var in block.args}
        self._sought: dict[Var, Cells] = dict.fromkeys(ends, True)

    def through(self, block: Block) -> None:
        for op in reversed(block.ops):
            results = [v for v in op.output_vars if v in self._sought and v not in self._outside]
            if results and not self._enter(op, results):
                for result in results:
                    self._explain(op, result)

    def _enter(self, op: Op, results: list[Var]) -> bool:
        """Search the op's bodies. Returns whether they account for its results."""
        outputs, is_explained = op.output_vars, False
        for body in op.blocks:
            twins = dict(zip(outputs, body.results, strict=False))
            ends = [twins[var] for var in results if var in twins and holds_nan(twins[var])]
            for var in ends or filter(holds_nan, body.results):
                self._seek(op, var, True)
                is_explained = True
            self.through(body)
            is_explained &= not any(var in self._sought for var in body.args)
        return is_explained

    def _explain(self, op: Op, result: Var) -> None:
        sought = self._sought[result] & _nan_cells(result)
        unexplained, has_other_nan = sought, False
        for operand in op.input_vars:
            # Stored arrays are left unread, unless an op that reads them has a NaN to explain.
            summary = operand.summary if holds_nan(result) or operand.is_summarized else None
            if summary is None:
                has_other_nan |= operand.producer is not None
                self._sought[operand] = True
            elif summary.nan and not _is_pointwise(op):
                self._seek(op, operand, True)
                unexplained = False
            elif summary.nan:
                is_alike = operand.shape == result.shape
                passed = _nan_cells(operand) if is_alike else True
                passed = sought & passed & _chosen_cells(op, operand, result)
                self._seek(op, operand, passed if is_alike else np.any(passed))
                unexplained, has_other_nan = unexplained & ~np.asarray(passed), True
        if holds_nan(result) and np.any(unexplained):
            cause = Cause.ADDED if has_other_nan else Cause.COMPUTED
            self.found.append(Origin(Cause.FILLED_IN if _fills(op) else cause, op, result))

    def _seek(self, reader: Op, var: Var, cells: Cells) -> None:
        if not np.any(cells):
            return
        self._sought[var] = self._sought.get(var, False) | cells
        if var in self._outside or (var.producer is None and var not in self._arguments):
            self.found.append(Origin(Cause.BROUGHT_IN, reader, var))


def _fills(op: Op) -> bool:
    return op_kind(op) == "shape"


def _is_pointwise(op: Op) -> bool:
    name = family(op.type)
    is_by_element = op_kind(op) in ("elementwise", "activation")
    return name in _COPIES or (is_by_element and not any(part in name for part in _MIXING))


def _nan_cells(var: Var) -> Cells:
    overview = var.summary.overview if holds_nan(var) and var.summary else None
    return True if overview is None else np.isnan(overview.cells)


def _chosen_cells(op: Op, operand: Var, result: Var) -> Cells:
    """Where a choice between two tensors may have taken this one."""
    name, operands = family(op.type), op.input_vars
    sides = [var for var in operands if var.dtype != "bool"]
    if name not in ("where", "selectn") or (len(operands), len(sides)) != (3, 2):
        return True
    (condition,) = (var for var in operands if var not in sides)
    if sides[0] is sides[1] or (summary := condition.summary) is None:
        return True
    if_true = operand is sides[name == "selectn"]
    if summary.overview is None or condition.shape != result.shape:
        return bool(summary.max if if_true else summary.zeros)
    return summary.overview.cells != (0 if if_true else 1)
