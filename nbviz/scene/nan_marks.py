"""Which boxes are marked for NaN, and the value that each mark stands for."""

from __future__ import annotations

from dataclasses import dataclass

from nbviz.analysis import NanFinding
from nbviz.formatting import format_index
from nbviz.ir import Var
from nbviz.outline.nodes import Node
from nbviz.outline.outline import Outline
from nbviz.tensors import Summary


@dataclass(frozen=True)
class NanMark:
    var: Var
    in_gradient: bool
    is_origin: bool = False

    @property
    def summary(self) -> Summary | None:
        if self.in_gradient:
            return self.var.grad_summary
        return self.var.summary if self.var.is_summarized else None

    @property
    def count(self) -> int:
        return self.summary.nan if self.summary else 0

    @property
    def badge(self) -> str:
        return ("grad NaN" if self.in_gradient else "NaN") + " began here" * self.is_origin

    @property
    def place(self) -> str:
        """Such as `2 NaN, first at [0, 3]`."""
        index = self.summary and self.summary.first_nan
        where = f"{', first' * (self.count > 1)} at {format_index(index)}" if index else ""
        return f"{self.count:,} NaN{where}"


def mark_nans(outline: Outline, finding: NanFinding) -> dict[Node, NanMark]:
    """A box with NaN in both passes is marked for the pass in which it began."""
    in_gradient = finding.phase == "backward"
    origin = outline.node_of[finding.op]
    first = NanMark(finding.var, in_gradient)
    marks = dict.fromkeys(origin.ancestors(), first)
    marks[origin] = NanMark(finding.var, in_gradient, is_origin=finding.phase != "input")
    for node in reversed(outline.nodes):
        if node not in marks:
            found = [marks[child] for child in node.children if child in marks] + _own(node)
            if found:
                marks[node] = min(found, key=lambda mark: mark.in_gradient != in_gradient)
    return marks


def _own(node: Node) -> list[NanMark]:
    results = [node.var] if node.var is not None else node.op.output_vars if node.op else []
    weights = (var for _, var in node.rows)
    candidates = [NanMark(var, in_gradient=False) for var in results]
    candidates += (NanMark(var, in_gradient=True) for var in (*weights, *results))
    return [mark for mark in candidates if mark.count]
