"""Turn a program into a tree of groups, each small enough to read."""

from __future__ import annotations

from collections.abc import Mapping

from nbviz.analysis.diff import Change
from nbviz.ir import Op, Program
from nbviz.outline.flow import Flow
from nbviz.outline.names import give_ids
from nbviz.outline.nodes import link_parents
from nbviz.outline.passes import PASSES


class Outline:
    def __init__(self, program: Program, changes: Mapping[Op, Change]) -> None:
        self.program = program
        flow = Flow(program, changes)
        self.resolve = flow.resolve
        draft = flow.draft
        for run_pass in PASSES:
            run_pass(draft)
        self.root = draft.root
        self.nodes = link_parents(self.root)
        self.places = {node: place for place, node in enumerate(self.nodes)}
        give_ids(self.nodes)
        self.node_of = draft.homes(self.nodes)
        """The node that shows each op."""
