"""`diff` and what it returns."""

from __future__ import annotations

from functools import cached_property

from nbviz.allocation import collector_paused
from nbviz.analysis.diff import tables
from nbviz.analysis.diff.changes import Change, named_operands
from nbviz.analysis.diff.comparison import Correspondence, Rerun
from nbviz.analysis.diff.dataflow import Dataflow, is_recorded
from nbviz.analysis.diff.divergence import Divergence
from nbviz.analysis.diff.gap import percent
from nbviz.analysis.diff.pair import Pair
from nbviz.analysis.diff.runs import Runs
from nbviz.analysis.diff.structure import MatchedStructure, Structure, share_ops
from nbviz.analysis.diff.text import added_lines, change_lines, fact_text, op_counts
from nbviz.analysis.diff.tolerance import Tolerance
from nbviz.analysis.diff.weights import Weights
from nbviz.errors import NbvizError
from nbviz.ir import Op, Program
from nbviz.runs.metric import Metric
from nbviz.table import Table

_REPR_LINES = 30
_RANKED_IN_TEXT = 5


def diff(
    before: Program, after: Program, *, rtol: float | None = None, atol: float | None = None
) -> Diff:
    """Compare two programs. `rtol` and `atol` apply to traced values; weights must be equal."""
    return Diff(before, after, Tolerance(rtol, atol))


def is_traced(program: Program) -> bool:
    return any(is_recorded(var) for op in program.ops for var in op.output_vars)


class Diff:
    """What differs between two programs. It is false only if they were found to be equal.

    Attributes:
        before: The first program, as `after` is the second.
        warnings: What limits the result: unequal inputs, low coverage, outputs not compared.
        headline: The answer in a sentence or two.
        notes: How ops, weights and values were compared. They quote no values.
        coverage: The share of the layer outputs of `before` that were compared.
        pairs: Each compared value, in running order.
        ranked: The rows of `errors()`, as pairs.
        weights: The weights that moved, most first.
        uncompared: The weights that are known neither to differ nor to agree.
        added: Ops of `after` that `before` lacks, as `removed` are the reverse.
        changed: Ops of `after` with another type, attribute, shape, dtype, weight or wiring.
        interface: How the programs' own inputs and outputs differ, as (what, before, after).
        merged: The one program to draw: both as one graph or, across frameworks, `before`.
        changes: How each op of `merged` differs.

    Example:
        >>> layer = torch.nn.Linear(4, 2)
        >>> diff = nbviz.diff(layer, layer, torch.ones(4))
        >>> bool(diff), diff.coverage
        (False, 1.0)
    """

    @collector_paused()
    def __init__(
        self, before: Program, after: Program, tolerance: Tolerance, rerun: Rerun | None = None
    ) -> None:
        self.before, self.after = before, after
        self.is_across = not share_ops(before, after)
        self.is_traced = is_traced(before) and is_traced(after)
        structure = Structure(before) if self.is_across else MatchedStructure(before, after)
        self._structure, self._flows = structure, (Dataflow(before), Dataflow(after))
        weights = Weights(*self._flows, structure)
        self.merged, self.interface = structure.merged, structure.interface
        self.added, self.removed, self.changed = (
            structure.added,
            structure.removed,
            structure.changed,
        )
        self.weights, self.uncompared = weights.moved, weights.uncompared
        self._lines = [f"~ {fact_text(fact)}" for fact in self.interface]
        self._lines += change_lines(
            self.merged.global_block(), structure.changes, structure.originals
        )
        self._lines += added_lines(self.added) if self.is_across else []
        self.details = [op_counts(structure, self.is_traced), *weights.notes()]
        """The notes that the headline does not repeat."""
        if structure.redacted:
            self.details.append(
                "Attributes and constants that are left out, and not compared: "
                f"{structure.redacted:,}."
            )
        self.notes, self.headline = list(self.details), self._weights_headline()
        self.warnings: list[str] = []
        self.pairs: list[Pair] = []
        self.coverage, self.compared, self.layer_outputs = 0.0, 0, 0
        self.divergence: Op | None = None
        """The op of `merged` at which the traced values first differ."""
        self._runs: Runs | None = None
        if self.is_traced:
            self._pairs = Correspondence(*self._flows, weights.pairing, structure.matching)
            self._take(self._compared(tolerance, rerun))
        self.changes = {
            op: structure.changes[op] for op in self.merged.ops if op in structure.changes
        }

    def _compared(self, tolerance: Tolerance, rerun: Rerun | None = None) -> Runs:
        gaps = {pair.after: pair.gap for pair in self.weights}
        return Runs(self._pairs, tolerance, self._structure, gaps, rerun)

    def _take(self, runs: Runs) -> None:
        self._runs, first, structure = runs, runs.divergence, self._structure
        self.pairs, self.warnings, self.coverage = runs.pairs, runs.warnings, runs.coverage
        self.compared, self.layer_outputs = runs.compared, runs.layer_outputs
        self.notes.append(f"{first.where if first else runs.agreement}. {runs.method}")
        self.headline = first.message if first else self.notes[-1]
        differing = {pair.after: pair for pair in self.pairs if pair.gap.excess}
        for op in self.changed:
            for slot, var in named_operands(op.outputs).items():
                if (pair := differing.get(var)) and (drawn := structure.drawn(None, op)):
                    structure.changes[drawn].values.append((slot, pair.before, var))
        if first and (drawn := self._drawn(first)):
            self.divergence = drawn
            values = structure.changes.setdefault(drawn, Change("changed")).values
            if not any(var is first.after for _, _, var in values):
                values.append((first.pair.shown.name, first.before, first.after))

    def _drawn(self, first: Divergence) -> Op | None:
        before, after = self._flows
        if first.op not in after.scopes:
            return self._structure.drawn(first.op, None)
        readers = (op for op in before.weights if first.pair.shown in op.input_vars)
        return self._structure.drawn(first.pair.drawn or next(readers, None), first.op)

    def _weights_headline(self) -> str:
        if not self.weights:
            return ""
        most = tables.by_layer(self.weights)[0]
        where = f", mostly {most.name}{most.where}" if most.where else ""
        return f"The weights of {most.scope} moved most: by {percent(most.relative)}{where}."

    def first_divergence(
        self, *, rtol: float | None = None, atol: float | None = None
    ) -> Divergence | None:
        """The first value that differs, by the diff's own tolerance or by this one."""
        if self._runs is None:
            raise NbvizError(
                "first_divergence() needs two traces with values, or inputs to run both sides: "
                "nbviz.diff(before, after, inputs)"
            )
        if rtol is None and atol is None:
            return self._runs.divergence
        return self._compared(Tolerance(rtol, atol)).divergence

    @cached_property
    def ranked(self) -> list[Pair]:
        if not self.is_traced:
            return tables.by_layer(self.weights)
        return sorted(self.pairs, key=lambda pair: -pair.added)

    def errors(self) -> Table:
        """Each compared value, by the error that it adds. Without runs, the layers that moved."""
        if not self.is_traced:
            return tables.layer_table(self.ranked)
        note = f"{self.compared:,} of {self.layer_outputs:,} layer outputs compared"
        return tables.error_table(self.ranked, note)

    def movements(self) -> Table:
        """Each weight that moved: by how much, and in which rows or columns."""
        return tables.weight_table(self.weights)

    @cached_property
    def metrics(self) -> list[Metric]:
        """`error`, `added` and `moved`, where there are any, for the ops of `merged`."""
        return tables.metrics_of(self.pairs, self.weights)

    def counterpart(self, op: Op) -> Op | None:
        """The same op in the other program. Across frameworks, the op that makes the same value."""
        if matching := self._structure.matching:
            return matching.ops.backward.get(op) or matching.ops.forward.get(op)
        links = self._pairs.values.links.values() if self.is_traced else ()
        makers = ((link.before.producer, link.after.producer) for link in links)
        return next((both[both[0] is op] for both in makers if op in both), None)

    def to_string(self, limit: int | None = None, *, values: bool = False) -> str:
        """The notes, and a line for each change, or for the first `limit` of them.

        With `values`, it opens on the headline and the layers that add the most error.
        """
        lines, notes = list(self._lines), self.notes
        if limit is not None and len(lines) > limit:
            lines[limit:] = [f"… and {len(lines) - limit:,} more; to_string() lists all"]
        if values:
            notes = [*filter(None, [self.headline]), *self._ranking(), *self.details]
        return "\n".join(
            [f"{self.before.name} → {self.after.name}", *self.warnings, *notes, *lines]
        )

    def _ranking(self) -> list[str]:
        most = self.ranked[:_RANKED_IN_TEXT]
        most = [pair for pair in most if pair.added > most[0].added / 100]
        if len(most) < 2 or (self._runs and not self._runs.divergence):
            return []
        table = tables.error_table(most, "") if self.is_traced else tables.layer_table(most)
        return [f"  {line}" for line in table.text().splitlines()[1:]]

    def __bool__(self) -> bool:
        found = self.changes or self.added or self.interface
        unknown = self.uncompared or self._structure.redacted
        if self.is_across and all(flow.program.fetches for flow in self._flows):
            unknown = unknown or self._runs is None or self._runs.lost_outputs
        return bool(found or unknown or (self._runs and self._runs.divergence))

    def __repr__(self) -> str:
        return self.to_string(_REPR_LINES, values=True)
