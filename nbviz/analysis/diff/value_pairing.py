"""Find each value of one run in the other: by its numbers first, and then by its place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from nbviz.analysis.diff.align import grouped
from nbviz.analysis.diff.arrays import Axes, Sketches
from nbviz.analysis.diff.changes import side_by_side
from nbviz.analysis.diff.dataflow import Dataflow, is_float, is_matrix, is_recorded
from nbviz.analysis.diff.matching import Matching
from nbviz.analysis.diff.nearest import SAME, Measure
from nbviz.analysis.diff.weight_pairing import WeightPairing
from nbviz.analysis.kinds import op_kind
from nbviz.ir import Op, Var
from nbviz.tensors.stats.sketch import Sketch

VALUES = Measure(handicap=2)
ALIKE = 0.9
"""The distance within which two values at the same place are taken for one."""
_VAGUE_KINDS = ("elementwise", "shape", "control", "other")

Evidence = Literal["certain", "made", "read", "alike"]
"""The same op from the same inputs, or an end of both programs; the same op or weight made both;
the same op or weight reads both; or only that each is the other's nearest."""


class Link(NamedTuple):
    """Two values that should be equal."""

    before: Var
    after: Var
    axes: Axes
    evidence: Evidence


class ValuePairing:
    def __init__(
        self, before: Dataflow, after: Dataflow, weights: WeightPairing, matching: Matching | None
    ) -> None:
        self._before, self._after, self._sketches = before, after, Sketches()
        self.links: dict[Var, Link] = {}
        """By the value from before."""
        self.detours: list[Link] = []
        """Where an op reads a value that `after` has processed further than its twin in `links`."""
        self._explained: set[Var] = set()
        """The values of `after` that are some value from before."""
        self._exact: set[Var] = set()
        self._ops = dict(_same_ops(matching)) if matching else {}
        made = {
            old: new
            for first, second in self._ops.items()
            for _, old, new in side_by_side(first.outputs, second.outputs)
            if old and new and is_recorded(old) and is_recorded(new)
        }
        ops = [*before.weights, *after.weights]
        if matching and len(ops) == 2 * sum(op in self._ops for op in before.weights):
            self._by_structure(made)
            return
        marks = weights.landmarks()
        self._places = before.latest(marks[0]) | after.latest(marks[1])
        self._by_numbers(made)
        self._by_structure(made)
        users = dict(self._users(weights))
        self._by_makers(users, marks[0])
        self._by_readers([*self._ops.items(), *users.items()])

    def _by_structure(self, made: Mapping[Var, Var]) -> None:
        for old in self._before.results:
            link, new = self.links.get(old), made.get(old)
            if new is None or (link.after is not new if link else new in self._explained):
                continue
            reads = {made.get(var) for var in self._before.sources[old] if var.producer}
            is_certain = reads == {var for var in self._after.sources.get(new, ()) if var.producer}
            is_certain = is_certain and all(
                self.links[var].evidence == "certain" or self._are_same(var, made[var])
                for var in self._before.sources[old]
                if var in made and var in self.links
            )
            if is_certain and is_float(old) == is_float(new):
                self.links[old] = Link(old, new, None, "certain")
            elif guess := self._guess(old, new, "made"):
                self.links[old] = guess

    def _are_same(self, old: Var, new: Var) -> bool:
        first, second = self._sketches[old], self._sketches[new]
        if first is None or second is None or old.shape != new.shape:
            return False
        distance, axes = VALUES.layout(first, second)
        return distance <= SAME and axes is None

    def _by_numbers(self, made: Mapping[Var, Var]) -> None:
        """Equal values pair anywhere, and like ones where the same weights went into both."""
        values = [var for var in self._after.sources if is_recorded(var)]
        olds = [var for var in self._before.sources if is_recorded(var)]
        for old, new in made.items():
            if old in self._before.sources and self._are_same(old, new):
                self.links[old] = Link(old, new, None, "alike")
        for first, second in self._groups(olds, values, {}):
            found = VALUES.nearest(list(first.values()), list(second.values()))
            news = list(second)
            for row, old in enumerate(first):
                if found.distance[row] <= SAME and old.producer and old not in self.links:
                    self._add_alike(old, news[found.column[row]])
            self._exact.update(new for new, d in zip(news, found.closest, strict=True) if d <= SAME)
        self._explained |= self._exact
        free = [var for var in values if var not in self._explained and is_float(var)]
        olds = list(filter(is_float, olds))
        # A large fault can bring an activation's result nearer to its input than to itself.
        activated = {var for var in free if _made_by(self._after, var) == "activation"}
        later = [var for var in olds if _made_by(self._before, var) not in ("conv", "linear")]
        self._by_likeness(later, [var for var in free if var in activated])
        self._by_likeness(olds, [var for var in free if var not in activated])

    def _by_likeness(self, olds: list[Var], free: list[Var]) -> None:
        for first, second in self._groups(olds, free, self._places):
            if all(old in self.links for old in first):
                continue
            found = VALUES.nearest(list(first.values()), list(second.values()))
            news = list(second)
            for row, old in enumerate(first):
                is_free = old.producer and old not in self.links
                if is_free and found.distance[row] < ALIKE and found.is_mutual(row):
                    self._add_alike(old, news[found.column[row]])

    def _groups(
        self, olds: Iterable[Var], news: Iterable[Var], places: Mapping[Var, int]
    ) -> Iterator[tuple[dict[Var, Sketch], dict[Var, Sketch]]]:
        groups: dict[Hashable, tuple[dict[Var, Sketch], dict[Var, Sketch]]]
        groups = defaultdict(lambda: ({}, {}))
        for side, values in enumerate((olds, news)):
            for var in values:
                if sketch := self._sketches[var]:
                    groups[var.size, places.get(var)][side][var] = sketch
        return (group for group in groups.values() if all(group))

    def _add_alike(self, old: Var, new: Var) -> None:
        first, second = self._sketches[old], self._sketches[new]
        assert first and second
        self.links[old] = Link(old, new, VALUES.layout(first, second)[1], "alike")
        self._explained.add(new)

    def _guess(self, old: Var, new: Var, evidence: Evidence) -> Link | None:
        first, second = self._sketches[old], self._sketches[new]
        if not first or not second or old.size != new.size or is_float(old) != is_float(new):
            return None
        return Link(old, new, VALUES.layout(first, second)[1], evidence)

    def _users(self, weights: WeightPairing) -> Iterator[tuple[Op, Op]]:
        """Ops that use the same matrix."""
        olds, news = (
            grouped(flow.uses, lambda use: use[1]) for flow in (self._before, self._after)
        )
        for old, new in weights.pairs:
            if is_matrix(old) and len(olds.get(old, ())) == len(news.get(new, ())):
                yield from ((a, b) for (a, _), (b, _) in zip(olds[old], news[new], strict=True))

    def _by_makers(self, users: Mapping[Op, Op], marks: Mapping[Var, int]) -> None:
        """A layer's result, however wrong, is the nearest value that the same weights went into."""
        free = (var for var in self._after.results if var not in self._explained and is_float(var))
        candidates = grouped(free, lambda var: (var.size, self._places[var]))
        order = {var: at for at, var in enumerate(self._after.sources)}
        for op in users:
            old = next(filter(is_recorded, op.output_vars), None)
            if old is None or old not in self._before.sources:
                continue
            if link := self.links.get(old):
                self.links[old] = (
                    link._replace(evidence="made") if link.evidence == "alike" else link
                )
                continue
            readers = [var.producer for var in self._before.readers[old] if var.producer]
            later = (self.links.get(var) for var in self._before.readers[old])
            end = min((order[k.after] for k in later if k), default=len(order))
            earlier = [
                v for v in candidates.get((old.size, self._places[old]), []) if order[v] < end
            ]
            is_fused = any(
                op_kind(reader) == "norm" and marks.keys().isdisjoint(self._before.weights[reader])
                for reader in readers
            )
            for first, second in self._groups([old], [] if is_fused else earlier, {}):
                found = VALUES.nearest(list(first.values()), list(second.values()))
                if link := self._guess(old, list(second)[found.column[0]], "made"):
                    self.links[old] = link
                    self._explained.add(link.after)

    def _by_readers(self, ops: list[tuple[Op, Op]]) -> None:
        """What the same op reads is the same value, even if one side left out a step before it."""
        before, after = self._before, self._after
        pending = [*ops, *((old.producer, link.after.producer) for old, link in self.links.items())]
        seen: set[tuple[Var, Var]] = set()
        for at, (first, second) in enumerate(pending):
            if first is None or second is None:
                continue
            kind = op_kind(first)
            if at >= len(ops) and (kind in _VAGUE_KINDS or kind != op_kind(second)):
                continue
            for old, new in self._operands(first, second):
                for pair in ((old, new), (before.origin(old), after.origin(new))):
                    if pair not in seen:
                        seen.add(pair)
                        if self._add_read(*pair):
                            pending.append((pair[0].producer, pair[1].producer))

    def _operands(self, first: Op, second: Op) -> list[tuple[Var, Var]]:
        pairs = [(self._before.operand(first), self._after.operand(second))]
        if self._ops.get(first) is second:
            pairs = [(old, new) for _, old, new in side_by_side(first.inputs, second.inputs)]
            for bodies in zip(first.blocks, second.blocks, strict=False):
                pairs += zip(bodies[0].results, bodies[1].results, strict=False)
        elif op_kind(first) != "embedding" and any(
            sum(map(is_float, flow.sources.get(var, ()))) > 1
            for flow, op in ((self._before, first), (self._after, second))
            for var in op.output_vars
        ):
            return []
        before, after = self._before.sources, self._after.sources
        return [(old, new) for old, new in pairs if old in before and new in after and old and new]

    def _add_read(self, old: Var, new: Var) -> bool:
        """Whether it gave `old` its first partner."""
        known = self.links.get(old)
        if (known and known.after is new) or not (link := self._guess(old, new, "read")):
            return False
        if known or old.producer is None:
            if new not in self._exact and new.producer:
                self.detours.append(link)
            return False
        self.links[old] = link
        return True


def _made_by(flow: Dataflow, var: Var) -> str | None:
    op = flow.origin(var).producer
    return op_kind(op) if op else None


def _same_ops(matching: Matching) -> Iterator[tuple[Op, Op]]:
    return ((old, new) for old, new in matching.ops.forward.items() if old.type == new.type)
