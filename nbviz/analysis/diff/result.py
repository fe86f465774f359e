"""`diff` and what it returns."""

from __future__ import annotations

from nbviz.allocation import collector_paused
from nbviz.analysis.diff.changes import Change, Comparer, named_operands
from nbviz.analysis.diff.divergence import Divergence, Runs, is_traced
from nbviz.analysis.diff.fingerprints import computations, in_run_order
from nbviz.analysis.diff.matching import match
from nbviz.analysis.diff.merging import Merger
from nbviz.analysis.diff.text import change_lines, counted, fact_text, weight_notes
from nbviz.analysis.diff.values import Tolerance
from nbviz.errors import NbvizError
from nbviz.ir import Op, Program

_REPR_LINES = 30


def diff(
    before: Program, after: Program, *, rtol: float | None = None, atol: float | None = None
) -> Diff:
    """Compare two programs. `rtol` and `atol` apply to traced values; weights must be equal."""
    return Diff(before, after, Tolerance(rtol, atol))


class Diff:
    """What differs between two programs. It is false only if they were found to be equal."""

    @collector_paused()
    def __init__(self, before: Program, after: Program, tolerance: Tolerance) -> None:
        self.before, self.after = before, after
        self._matching = matching = match(before, after)
        comparer, merger = Comparer(matching), Merger(matching)
        self.merged = merger.program
        """The ops of `after`, with their ids, and the removed ops where they were."""
        self.removed = list(merger.removed)
        """Ops of `before`."""
        self.added: list[Op] = []
        """Ops of `after`."""
        self.changed: list[Op] = []
        """Ops of `after` with another type, attribute, shape, dtype, weight or wiring."""
        changes = {merger.removed[op]: Change("removed") for op in self.removed}
        for op in in_run_order(computations(after.global_block())):
            twin = merger.kept[op]
            if old := matching.ops.backward.get(op):
                if change := comparer.change(old, op):
                    self.changed.append(op)
                    changes[twin] = change
            else:
                self.added.append(op)
                changes[twin] = Change("added")
        self.interface = comparer.interface()
        """How the programs' own inputs and outputs differ, as (what, before, after)."""
        self.uncompared = comparer.uncompared()
        """Weights of `after` that have no values, or that both sides read from one live array."""
        self.notes = [self._counts(), *weight_notes(comparer.verdicts)]
        """The result in a few sentences, with how values were compared. They quote no values."""
        self._redacted = comparer.redacted()
        if self._redacted:
            self.notes.append(
                f"Attributes and constants that are left out, and not compared: {self._redacted:,}."
            )
        self._first: Divergence | None = None
        self._is_traced = is_traced(before) and is_traced(after)
        self.divergence: Op | None = None
        """The op of `merged` at which the traced values first differ."""
        originals = {twin: op for op, twin in merger.removed.items()}
        self._lines = list(change_lines(self.merged.global_block(), changes, originals))
        if self._is_traced:
            self._compare_runs(Runs(matching, tolerance), merger.kept, changes)
        self.changes = {op: changes[op] for op in self.merged.ops if op in changes}
        """By op of `merged`. It also has the op at which values first differ."""

    def _compare_runs(self, runs: Runs, twins: dict[Op, Op], changes: dict[Op, Change]) -> None:
        self._first = first = runs.first_divergence()
        self.notes.append(f"{first.where if first else runs.agreement}. {runs.method}")
        for op in self.changed:
            for slot, var in named_operands(op.outputs).items():
                if old := runs.differing(var):
                    changes[twins[op]].values.append((slot, old, var))
        if first:
            self.divergence = twins[first.op]
            values = changes.setdefault(self.divergence, Change("changed")).values
            if not any(var is first.after for _, _, var in values):
                values.append((first.after.name, first.before, first.after))

    def first_divergence(
        self, *, rtol: float | None = None, atol: float | None = None
    ) -> Divergence | None:
        """The first traced value that differs, by the diff's own tolerance or by this one."""
        if not self._is_traced:
            raise NbvizError(
                "first_divergence() needs two traces with values: "
                "nbviz.diff(nbviz.trace(before, inputs), nbviz.trace(after, inputs))"
            )
        if rtol is None and atol is None:
            return self._first
        return Runs(self._matching, Tolerance(rtol, atol)).first_divergence()

    def counterpart(self, op: Op) -> Op | None:
        """The same op in the other program, if it is there."""
        ops = self._matching.ops
        return ops.backward.get(op) or ops.forward.get(op)

    def to_string(self, limit: int | None = None) -> str:
        """The notes, and a line for each change, or for the first `limit` of them."""
        lines = [f"~ {fact_text(fact)}" for fact in self.interface] + self._lines
        if limit is not None and len(lines) > limit:
            lines[limit:] = [f"… and {len(lines) - limit:,} more; to_string() lists all"]
        return "\n".join([f"{self.before.name} → {self.after.name}", *self.notes, *lines])

    def _counts(self) -> str:
        lists = {"added": self.added, "removed": self.removed, "changed": self.changed}
        counts = [f"{counted(len(ops), 'op')} {status}" for status, ops in lists.items() if ops]
        sentence = f"{', '.join(counts) or 'No op differs'}."
        return f"{sentence} The inputs or outputs differ." if self.interface else sentence

    def __bool__(self) -> bool:
        return bool(self.changes or self.interface or self.uncompared or self._redacted)

    def __repr__(self) -> str:
        return self.to_string(_REPR_LINES)
