"""One program that holds both: the ops from after, and the removed ones where they were."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any

from nbviz.analysis.diff.changes import named_operands
from nbviz.analysis.diff.fingerprints import all_reads, computations, is_stored
from nbviz.analysis.diff.matching import Matching
from nbviz.analysis.diff.scopes import Path, common_scope
from nbviz.ir import Block, Op, Program, Var


class Merger:
    """Builds `program`. The ops from after keep their ids in it."""

    def __init__(self, matching: Matching) -> None:
        self.matching = matching
        before, after = matching.before, matching.after
        name = after.name if before.name == after.name else f"{before.name} → {after.name}"
        self.program = program = Program(name, format=after.format, dialect=after.dialect)
        program.run = after.run
        program.scope_types = dict(after.scope_types)
        self.kept: dict[Op, Op] = {}
        """The copy of each op from after."""
        self.removed: dict[Op, Op] = {}
        """The copy of each op that only before has."""
        self._new_vars: dict[Var, Var] = {}
        self._old_vars: dict[Var, Var] = {}
        self._fill(program.global_block(), after.global_block(), is_old=False)
        for copies in (self.kept, self.removed):
            for op, twin in copies.items():
                twin.forward = op.forward and self.kept.get(op.forward)
        lost_feeds = [var for var in before.feeds if var not in matching.vars.forward]
        program.feeds = self._vars(after.feeds, False) + self._vars(lost_feeds, True)
        program.fetches = self._ends(before.fetches, after.fetches)
        program.parameters = self._vars(after.parameters, False)

    def copy_of(self, var: Var) -> Var:
        """What stands in `program` for a value from after."""
        return self._new_vars.get(var, var)

    def _var(self, var: Var, is_old: bool) -> Var:
        twin = self.matching.vars.forward.get(var) if is_old else None
        # Where ops have changed places, the twin may not have been written yet.
        if twin and (twin.producer is None or twin in self._new_vars):
            return self._var(twin, False)
        copies = self._old_vars if is_old else self._new_vars
        if var not in copies:
            copies[var] = copy(var)
            copies[var].producer = None
        return copies[var]

    def _vars(self, variables: list[Var], is_old: bool) -> list[Var]:
        return [self._var(var, is_old) for var in variables]

    def _from_removed(self, var: Var) -> Var | None:
        is_ready = var.producer in self.removed and not is_stored(var)
        return self._old_vars[var] if is_ready else None

    def _ends(self, olds: list[Var], news: list[Var]) -> list[Var]:
        """A removed op's result stays an output only if there are fewer outputs now."""
        lost = filter(None, map(self._from_removed, olds)) if len(olds) > len(news) else ()
        return [*self._vars(news, False), *lost]

    def _fill(self, block: Block, source: Block, is_old: bool) -> None:
        earlier = None if is_old else self.matching.blocks.backward.get(source)
        block.args = self._vars(source.args, is_old)
        sequence = [(op, is_old) for op in (computations(source) if is_old else source.ops)]
        paths: dict[Path, Path] = {}
        if earlier is not None:
            sequence = self._interleaved(earlier, source)
            paths = self._paths(earlier, source)
        for op, is_removed in sequence:
            twin = self._copy(op, block, is_removed)
            if is_removed and paths:
                twin.scope = paths[op.scope]
        block.results = self._vars(source.results, is_old)
        if earlier is not None:
            block.results = self._ends(earlier.results, source.results)
            if len(paths) > 1 and not any(op.scope for op in source.ops):
                self._borrow_scopes(block, source)
        for name, var in source.vars.items():
            block.vars[name] = self._var(var, is_old)

    def _copy(self, op: Op, block: Block, is_old: bool) -> Op:
        earlier = None if is_old else self.matching.ops.backward.get(op)
        inputs = {slot: self._vars(members, is_old) for slot, members in op.inputs.items()}
        sources = [(body, is_old) for body in op.blocks]
        if earlier is not None:
            for slot, var in named_operands(earlier.inputs).items():
                if lost := self._from_removed(var):
                    inputs[f"{slot} (before)"] = [lost]
            sources += [(body, True) for body in earlier.blocks[len(op.blocks) :]]
        bodies = {}
        for source, is_lost in sources:
            bodies[source] = self.program.create_block(block, source.label)
            self._fill(bodies[source], source, is_lost)

        def convert(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(convert, value))
            return bodies.get(value, value) if isinstance(value, Block) else value

        outputs = {slot: self._vars(members, is_old) for slot, members in op.outputs.items()}
        attrs = {name: convert(value) for name, value in op.attrs.items()}
        twin = replace(op, inputs=inputs, outputs=outputs, attrs=attrs, blocks=[*bodies.values()])
        block.add(twin).id = f"{op.id} (removed)" if is_old else op.id
        (self.removed if is_old else self.kept)[op] = twin
        return twin

    def _borrow_scopes(self, block: Block, source: Block) -> None:
        """Optimisers drop scopes. Then an op keeps its old one, and a new op joins those around."""
        added = set()
        for op in source.ops:
            if earlier := self.matching.ops.backward.get(op):
                self.kept[op].scope = earlier.scope
            else:
                added.add(self.kept[op])
        placed = [position for position, op in enumerate(block.ops) if op not in added]
        for start, stop in pairwise(placed):
            for op in block.ops[start + 1 : stop]:
                op.scope = common_scope([block.ops[start], block.ops[stop]])

    def _interleaved(self, before: Block, after: Block) -> list[tuple[Op, bool]]:
        """Each removed op follows the op that it followed, as far as the edges allow."""
        place = {op: position for position, op in enumerate(after.ops)}
        olds, partner = computations(before), self.matching.ops.forward
        follows: dict[Op | None, int] = {}
        last = -1
        for op in olds:
            last = follows[op] = place[partner[op]] if op in partner else last
        removed = [op for op in olds if op not in partner]
        for op in reversed(olds if removed else ()):
            for var in all_reads(op):
                if var.producer in follows and var.producer not in partner:
                    latest = follows[op] - (op in partner)
                    follows[var.producer] = min(follows[var.producer], latest)
        for op in removed:
            follows[op] = max([follows[op], *(follows.get(v.producer, -1) for v in all_reads(op))])
        merged = [(op, False) for op in after.ops] + [(op, True) for op in removed]
        return sorted(merged, key=lambda entry: (follows if entry[1] else place)[entry[0]])

    def _paths(self, before: Block, after: Block) -> dict[Path, Path]:
        """Where each scope from before goes. A removed one keeps clear of the heir to its name."""
        paths = dict(self.matching.scopes[before])
        scopes = {op.scope for op in after.ops}
        taken = {scope[:depth] for scope in scopes for depth in range(len(scope) + 1)}
        for scope in {op.scope for op in before.ops}:
            for path in (scope[: depth + 1] for depth in range(len(scope))):
                if path not in paths:
                    parent, name = paths[path[:-1]], path[-1]
                    paths[path] = (
                        *parent,
                        f"{name} (removed)" if (*parent, name) in taken else name,
                    )
                    if kind := self.matching.before.scope_types.get(path):
                        self.program.scope_types.setdefault(paths[path], kind)
        return paths
