"""What looks wrong in a model. One cause is one finding, and a doubt is none."""

from __future__ import annotations

from typing import get_args

from nbviz.analysis.findings.dead import dead_units
from nbviz.analysis.findings.depth import gradients_by_depth
from nbviz.analysis.findings.graph import Graph
from nbviz.analysis.findings.magnitudes import large_values
from nbviz.analysis.findings.weights import unused_weights, weights_without_gradient
from nbviz.analysis.nan import NanFinding, find_nan
from nbviz.ir import Finding, Program
from nbviz.ir.finding import FindingKind


def findings_of(program: Program) -> list[Finding]:
    return findings_beside(program, find_nan(program))


def findings_beside(program: Program, nan: NanFinding | None) -> list[Finding]:
    """For a caller that has looked for NaN already."""
    graph = Graph(program)
    found = list(unused_weights(graph))
    if nan is not None:
        found.append(Finding("nan", nan.message, nan.op, nan.var))
    if program.run is not None and program.run.values:
        dead = list(dead_units(graph))
        by_depth = [] if nan else list(gradients_by_depth(graph))
        grows = any(each.kind == "exploding-gradient" for each in by_depth)
        found += [*dead, *by_depth, *large_values(graph, nan, growth_is_explained=grows)]
        found += weights_without_gradient(graph)
    return sorted(found, key=lambda finding: get_args(FindingKind).index(finding.kind))
