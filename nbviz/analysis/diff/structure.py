"""How the ops of two programs differ, and the one program that shows it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from nbviz.analysis.diff.change import Change, Fact
from nbviz.analysis.diff.changes import Comparer, named_operands
from nbviz.analysis.diff.dataflow import Dataflow, is_matrix
from nbviz.analysis.diff.fingerprints import computations, in_run_order
from nbviz.analysis.diff.matching import Matching, match
from nbviz.analysis.diff.merging import Merger
from nbviz.analysis.diff.values import Verdict
from nbviz.ir import Op, Program, Var

Verdicts = dict[tuple[Var, Var], Verdict | None]


def share_ops(before: Program, after: Program) -> bool:
    """Whether the two call their ops by the same names."""
    if before.dialect is after.dialect:
        return True
    is_hand_made = before.dialect is None or after.dialect is None
    return is_hand_made and not {op.type for op in before.ops}.isdisjoint(
        op.type for op in after.ops
    )


class Structure:
    """Across frameworks, ops cannot be compared, so `before` is drawn and only weights tell."""

    matching: Matching | None = None

    def __init__(self, before: Program) -> None:
        self.merged = before
        self.added: list[Op] = []
        self.removed: list[Op] = []
        self.changed: list[Op] = []
        self.changes: dict[Op, Change] = {}
        """By op of `merged`."""
        self.originals: dict[Op, Op] = {}
        self.interface: list[Fact] = []
        self.verdicts: Verdicts = {}
        self.redacted = 0

    def drawn(self, old: Op | None, new: Op | None) -> Op | None:
        """The op of `merged` for these two, of which one may be missing."""
        return old

    def shown(self, old: Var, new: Var) -> Var:
        return old

    def take_weights(
        self, before: Dataflow, after: Dataflow, verdicts: Verdicts, lone: Iterable[Var]
    ) -> None:
        """`lone` are the matrices that the other program has nothing in the place of."""
        self.verdicts = verdicts
        moved = {pair for pair, verdict in verdicts.items() if verdict and verdict.differs}
        partners, news = dict(moved), {new for _, new in moved}
        for op, weight in before.uses:
            if weight in partners:
                slots = (slot for slot, var in named_operands(op.inputs).items() if var is weight)
                change = self.changes.setdefault(op, Change("changed"))
                change.values.append((next(slots, weight.name), weight, partners[weight]))
        self.changed = list(dict.fromkeys(op for op, weight in after.uses if weight in news))
        lone = set(lone)
        self.removed, self.added = _blocks_of(before, lone), _blocks_of(after, lone)
        self.changes.update((op, Change("removed")) for op in self.removed)


class MatchedStructure(Structure):
    """Both programs as one graph."""

    def __init__(self, before: Program, after: Program) -> None:
        self.matching = matching = match(before, after)
        comparer, self._merger = Comparer(matching), Merger(matching)
        super().__init__(self._merger.program)
        self.removed = list(self._merger.removed)
        self.originals = {twin: op for op, twin in self._merger.removed.items()}
        self.changes = {twin: Change("removed") for twin in self.originals}
        for op in in_run_order(computations(after.global_block())):
            if not (old := matching.ops.backward.get(op)):
                self.added.append(op)
                self.changes[self._merger.kept[op]] = Change("added")
            elif change := comparer.change(old, op):
                self.changed.append(op)
                self.changes[self._merger.kept[op]] = change
        self.interface = comparer.interface()
        self.verdicts, self.redacted = comparer.verdicts, comparer.redacted()

    def drawn(self, old: Op | None, new: Op | None) -> Op | None:
        return self._merger.kept[new] if new else old and self._merger.removed.get(old)

    def shown(self, old: Var, new: Var) -> Var:
        return self._merger.copy_of(new)

    def take_weights(
        self, before: Dataflow, after: Dataflow, verdicts: Verdicts, lone: Iterable[Var]
    ) -> None:
        self.verdicts = self.verdicts | verdicts


def _blocks_of(flow: Dataflow, lone: set[Var]) -> list[Op]:
    """The ops of each module that has only such matrices."""
    scopes: Mapping[bool, set[tuple[str, ...]]] = {True: set(), False: set()}
    for op, weight in flow.uses:
        if is_matrix(weight):
            scopes[weight in lone].update(_enclosing(flow.scopes[op]))
    whole = scopes[True] - scopes[False]
    return [
        op
        for op, weights in flow.weights.items()
        if not whole.isdisjoint(_enclosing(flow.scopes[op])) or not lone.isdisjoint(weights)
    ]


def _enclosing(scope: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [scope[: depth + 1] for depth in range(len(scope))]
