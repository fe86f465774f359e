"""The tables above a graph: what a program takes, gives and holds, or what a diff found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nbviz.analysis import op_kind
from nbviz.analysis.diff import Change, Diff
from nbviz.ir import Op, Var
from nbviz.outline.text import plural
from nbviz.scene import Scene
from nbviz.tensors import Summary, format_bytes, format_count, format_shape, summary_line

MOST_ROWS = 500
FEW_ROWS = 8
"""A longer table starts closed. Findings may be three times as long."""


class OpLink(NamedTuple):
    text: str
    op_id: str


Row = Sequence[str | OpLink]


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[str]
    all_rows: Sequence[Row]
    is_finding: bool = False

    @property
    def rows(self) -> Sequence[Row]:
        return self.all_rows[:MOST_ROWS]

    @property
    def left_out(self) -> int:
        return len(self.all_rows) - len(self.rows)

    @property
    def is_open(self) -> bool:
        return len(self.rows) <= (3 if self.is_finding else 1) * FEW_ROWS


def overview(scene: Scene) -> list[Table]:
    diff = scene.diff
    tables = _program_tables(scene) if diff is None else _diff_tables(diff)
    return [table for table in tables if table.rows]


def _program_tables(scene: Scene) -> list[Table]:
    program = scene.program
    columns = ["Name", "dtype", "Shape"]
    weights = program.parameters
    count, nbytes = sum(var.size or 0 for var in weights), sum(var.nbytes or 0 for var in weights)
    amount = f"{format_count(count)} in {plural(len(weights), 'tensor')}, {format_bytes(nbytes)}"

    def listing(title: str, note: str, listed: list[Var]) -> Table:
        rows = [[var.name, _dtype(var), _shape(var)] for var in listed]
        if not any(var.summary for var in listed):
            return Table(title, note, columns, rows)
        rows = [[*row, _line(var.summary)] for row, var in zip(rows, listed, strict=True)]
        return Table(title, note, [*columns, "Values"], rows)

    return [
        _nan_findings(scene),
        listing("Inputs", f"{len(program.feeds):,}", program.feeds),
        listing("Outputs", f"{len(program.fetches):,}", program.fetches),
        listing("Parameters", amount, weights),
        _op_counts(program.ops),
    ]


def _dtype(var: Var) -> str:
    return (var.dtype or "?") + (f" ({var.storage.form})" if var.storage else "")


def _shape(var: Var) -> str:
    return "?" if var.shape is None else format_shape(var.shape)


def _line(summary: Summary | None) -> str:
    return summary_line(summary) if summary else ""


def _link(op: Op) -> OpLink:
    return OpLink(" › ".join((*op.scope, op.type)), op.id)


def _nan_findings(scene: Scene) -> Table:
    """Each value or gradient with NaN, at the first op that touches it."""
    homes: dict[Var, Op] = {}
    for op in scene.program.ops:
        for var in (*op.input_vars, *op.output_vars):
            homes.setdefault(var, op)
    rows: list[Row] = [
        (prefix + var.name, _link(op), summary_line(summary))
        for var, op in homes.items()
        for prefix, summary in (("", var.summary), ("gradient of ", var.grad_summary))
        if summary and summary.nan
    ]
    return Table("With NaN", plural(len(rows), "value"), ("Name", "At", "Values"), rows, True)


def _op_counts(ops: list[Op]) -> Table:
    first = {op.type: op for op in reversed(ops)}
    counts = Counter(op.type for op in ops).most_common()
    rows: list[Row] = [
        (OpLink(name, first[name].id), op_kind(first[name]), f"{count:,}") for name, count in counts
    ]
    note = f"{plural(len(ops), 'op')} of {plural(len(rows), 'type')}"
    return Table("Op counts", note, ("Type", "Kind", "Count"), rows)


def _diff_tables(diff: Diff) -> list[Table]:
    ends = Table("Inputs and outputs", "", ("What", "Before", "After"), diff.interface, True)
    rows: list[Row] = [
        (_link(op), change.status, _differences(change)) for op, change in diff.changes.items()
    ]
    return [ends, Table("Changes", plural(len(rows), "op"), ("Op", "Status", "What"), rows, True)]


def _differences(change: Change) -> str:
    lines = [f"{what}: {before} → {after}" for what, before, after in change.facts]
    return "\n".join([*lines, *(f"values of {label}" for label, _, _ in change.values)])
