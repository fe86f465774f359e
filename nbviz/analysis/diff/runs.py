"""What the values of two runs say: the pairs, the first divergence, and how much was compared."""

from __future__ import annotations

from collections.abc import Mapping

from nbviz.analysis.diff.added import added_errors
from nbviz.analysis.diff.arrays import real
from nbviz.analysis.diff.blame import find_divergence, first_excess, onset
from nbviz.analysis.diff.comparison import Comparison, Correspondence, Rerun
from nbviz.analysis.diff.gap import Gap, percent
from nbviz.analysis.diff.layers import fused_ops
from nbviz.analysis.diff.pair import Pair
from nbviz.analysis.diff.structure import Structure
from nbviz.analysis.diff.text import listed
from nbviz.analysis.diff.tolerance import Tolerance
from nbviz.analysis.diff.value_pairing import Link
from nbviz.ir import Op, Var

LOW_COVERAGE = 0.8


class Runs:
    """`moved` has the gap of each weight of `after` that differs."""

    def __init__(
        self,
        pairs: Correspondence,
        tolerance: Tolerance,
        structure: Structure,
        moved: Mapping[Var, Gap],
        rerun: Rerun | None = None,
    ) -> None:
        self._pairs, self._structure, self._moved = pairs, structure, moved
        self._comparison = comparison = Comparison(pairs, tolerance)
        edited = set(filter(self._is_edited, structure.changed))
        self._added = added_errors(comparison, moved, edited)
        if rerun and (links := self._to_confirm()):
            comparison.confirm(links, rerun)
            self._added = added_errors(comparison, moved, edited)
        self.pairs = [self._pair(link) for var, link in comparison.links.items() if var.producer]
        self.layer_outputs = len(pairs.layers)
        self.compared = len(pairs.layers.intersection(comparison.links))
        self.coverage = self.compared / self.layer_outputs if self.layer_outputs else 0.0
        outputs = (var for var in pairs.before.program.fetches if var.role == "value")
        self.lost_outputs = [var for var in outputs if var not in comparison.links]
        self.method = self._method()
        self.divergence = find_divergence(comparison, self._pair, self.method)

    def under(self, tolerance: Tolerance) -> Runs:
        return Runs(self._pairs, tolerance, self._structure, self._moved)

    def counterpart(self, op: Op) -> Op | None:
        links = self._comparison.links.values()
        makers = ((link.before.producer, link.after.producer) for link in links)
        return next((both[both[0] is op] for both in makers if op in both), None)

    @property
    def agreement(self) -> str:
        """What to say if no value differs."""
        links = self._comparison.links.values()
        summaries = ((real(link.before).summary, real(link.after).summary) for link in links)
        pairs = [(old, new) for old, new in summaries if old and new]
        if not self.pairs:
            return "Nothing is known of the values"
        built_up = ", but for rounding that has built up" if self._comparison.excused else ""
        return (
            f"No compared value differs beyond {self._comparison.tolerance.text(pairs)}{built_up}"
        )

    @property
    def warnings(self) -> list[str]:
        comparison, warnings = self._comparison, []
        if unequal := [
            link.after.name for link in comparison.inputs if comparison.gap(link).excess
        ]:
            warnings.append(f"The two runs had different inputs: {listed(unequal)}.")
        if self.coverage < LOW_COVERAGE:
            warnings.append(
                f"Only {self.compared:,} of {self.layer_outputs:,} layer outputs "
                f"({percent(self.coverage)}) could be compared."
            )
        if self.lost_outputs:
            names = listed([var.name for var in self.lost_outputs])
            warnings.append(f"Outputs that could not be compared: {names}.")
        return warnings

    def _is_edited(self, op: Op) -> bool:
        drawn = self._structure.drawn(None, op)
        facts = self._structure.changes[drawn].facts if drawn else []
        matching = self._structure.matching
        is_same_type = matching is not None and matching.ops.backward[op].type == op.type
        is_recast = any(what.endswith(" dtype") for what, _, _ in facts)
        return is_same_type and bool(facts) and not is_recast

    def _to_confirm(self) -> list[Link]:
        """What is about to be reported, and what the sketches left in doubt before it."""
        comparison = self._comparison
        links = list(comparison.links.values())
        first = first_excess(comparison)
        earlier = links[: links.index(first)] if first in links else links
        needed = [link for link in earlier if comparison.gap(link).is_doubtful]
        needed[:0] = [onset(comparison, first), first] if first else []
        if all(comparison.gap(link).by_element for link in needed):
            return []
        ranked = sorted(links, key=lambda link: -self._added[link.before])
        wanted = dict.fromkeys([*needed, *comparison.outputs, *ranked])
        return [link for link in wanted if not comparison.gap(link).by_element]

    def _pair(self, link: Link) -> Pair:
        old, new, flow = link.before, link.after, self._pairs.before
        gap = self._comparison.gap(link)
        drawn = self._structure.drawn(old.producer, new.producer)
        ops = fused_ops(flow, old, self._comparison.links)
        scope = flow.scope(ops[0] if ops else None)
        op = " + ".join(op.type if scope else op.id for op in ops)
        name = scope or (old.producer.id if old.producer else old.name)
        added = self._added[old] if self._comparison.links.get(old) is link else gap.relative
        places = drawn, self._structure.shown(old, new)
        is_layer = old in self._pairs.layers
        return Pair(real(old), real(new), link.axes, gap, name, scope, *places, added, is_layer, op)

    def _method(self) -> str:
        if not self.pairs:
            return "No values of the two traces correspond."
        count = f"{self.compared:,} of {self.layer_outputs:,} layer outputs were compared"
        exact = sum(pair.by_element for pair in self.pairs)
        if exact == len(self.pairs):
            return f"{count}, element by element."
        first = first_excess(self._comparison)
        if first and self._comparison.gap(first).by_element:
            return f"{count} by their summaries, and this one element by element."
        return f"{count} by their summaries, which can miss a small difference in few elements."
