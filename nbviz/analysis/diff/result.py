"""`diff` and what it returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nbviz.allocation import collector_paused
from nbviz.analysis.diff.tolerance import Tolerance
from nbviz.errors import NbvizError

if TYPE_CHECKING:
    from nbviz.analysis.diff.comparison import Rerun
    from nbviz.analysis.diff.divergence import Divergence
    from nbviz.analysis.diff.pair import Pair
    from nbviz.ir import Op, Program
    from nbviz.runs.metric import Metric
    from nbviz.table import Table

_REPR_LINES = 30


def diff(
    before: Program, after: Program, *, rtol: float | None = None, atol: float | None = None
) -> Diff:
    """Compare two programs. `rtol` and `atol` apply to traced values; weights must be equal."""
    return Diff(before, after, Tolerance(rtol, atol))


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
        # Whatever draws a program imports this class, and seldom compares anything.
        from nbviz.analysis.diff.inquiry import Inquiry

        self.before, self.after = before, after
        self._inquiry = found = Inquiry(before, after, tolerance, rerun)
        structure, runs = found.structure, found.runs
        self.is_across, self.is_traced = structure.matching is None, runs is not None
        self.merged, self.interface = structure.merged, structure.interface
        self.added, self.removed, self.changed = (
            structure.added,
            structure.removed,
            structure.changed,
        )
        self.changes = {
            op: structure.changes[op] for op in self.merged.ops if op in structure.changes
        }
        self.divergence = found.diverging
        """The op of `merged` at which the traced values first differ."""
        self.weights, self.uncompared = found.weights.moved, found.weights.uncompared
        self.headline, self.notes = found.headline, found.notes
        self.details = found.details
        """The notes that the headline does not repeat."""
        self.warnings: list[str] = runs.warnings if runs else []
        self.pairs: list[Pair] = runs.pairs if runs else []
        self.ranked = found.ranked
        self.uncompared_outputs = runs.lost_outputs if runs else []
        self.coverage = runs.coverage if runs else 0.0
        self.compared, self.layer_outputs = (runs.compared, runs.layer_outputs) if runs else (0, 0)
        self.metrics: list[Metric] = found.metrics()
        """`error`, `added` and `moved`, where there are any, for the ops of `merged`."""

    def first_divergence(
        self, *, rtol: float | None = None, atol: float | None = None
    ) -> Divergence | None:
        """The first value that differs, by the diff's own tolerance or by this one."""
        if self._inquiry.runs is None:
            raise NbvizError(
                "first_divergence() needs two traces with values, or inputs to run both sides: "
                "nbviz.diff(before, after, inputs)"
            )
        if rtol is None and atol is None:
            return self._inquiry.runs.divergence
        return self._inquiry.runs.under(Tolerance(rtol, atol)).divergence

    def errors(self) -> Table:
        """Each compared value, by the error that it adds. Without runs, the layers that moved."""
        return self._inquiry.error_table(self.ranked)

    def movements(self) -> Table:
        """Each weight that moved: by how much, and in which rows or columns."""
        return self._inquiry.weight_table()

    def counterpart(self, op: Op) -> Op | None:
        """The same op in the other program. Across frameworks, the op that makes the same value."""
        if matching := self._inquiry.structure.matching:
            return matching.ops.backward.get(op) or matching.ops.forward.get(op)
        return self._inquiry.runs.counterpart(op) if self._inquiry.runs else None

    def to_string(self, limit: int | None = None, *, values: bool = False) -> str:
        """The notes, and a line for each change, or for the first `limit` of them.

        With `values`, it opens on the headline and the layers that add the most error.
        """
        lines, notes = list(self._inquiry.lines), self.notes
        if limit is not None and len(lines) > limit:
            lines[limit:] = [f"… and {len(lines) - limit:,} more; to_string() lists all"]
        if values:
            notes = [*filter(None, [self.headline]), *self._inquiry.ranking(), *self.details]
        return "\n".join(
            [f"{self.before.name} → {self.after.name}", *self.warnings, *notes, *lines]
        )

    def __bool__(self) -> bool:
        found = (
            self.changes
            or self.added
            or self.interface
            or (self.is_traced and self.first_divergence())
        )
        unknown = self.uncompared or self._inquiry.structure.redacted
        # Across frameworks, only values can show that two graphs compute the same.
        if self.is_across and self.before.fetches and self.after.fetches:
            unknown = unknown or not self.is_traced or self.uncompared_outputs
        return bool(found or unknown)

    def __repr__(self) -> str:
        # The many changes of a quantised model would push the answer off the screen.
        limit = _REPR_LINES // 5 if self.divergence and self.weights else _REPR_LINES
        return self.to_string(limit, values=True)
