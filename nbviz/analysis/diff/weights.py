"""Which weights differ, by how much, and which could not be compared."""

from __future__ import annotations

import math

from nbviz.analysis.diff.arrays import long_axes, real
from nbviz.analysis.diff.dataflow import Dataflow, is_float
from nbviz.analysis.diff.layers import is_folded_away
from nbviz.analysis.diff.pair import Pair
from nbviz.analysis.diff.structure import Structure, Verdicts
from nbviz.analysis.diff.text import counted
from nbviz.analysis.diff.values import compare_stored, movement
from nbviz.analysis.diff.weight_pairing import WeightPairing
from nbviz.ir import Op, Var


class Weights:
    """It completes the `structure` with what the weights tell."""

    def __init__(self, before: Dataflow, after: Dataflow, structure: Structure) -> None:
        self._before, self._after, self._structure = before, after, structure
        used = {var for flow in (before, after) for _, var in flow.uses}
        known = [pair for pair in structure.verdicts if used.issuperset(pair) and _are_alike(*pair)]
        is_across = structure.matching is None
        is_rewired = bool(structure.added and structure.removed) or any(
            what == "type" for change in structure.changes.values() for what, _, _ in change.facts
        )
        self.pairing = pairing = WeightPairing(before, after, known, search=is_across or is_rewired)
        olds, news = pairing.unpaired()
        self._folded = _folded(before, set(olds))
        verdicts: Verdicts = {
            pair: compare_stored(*pair, axes, pairing.sketches)
            for pair, axes in pairing.pairs.items()
            if pair not in structure.verdicts and pair[0] not in self._folded
        }
        structure.take_weights(before, after, verdicts, pairing.lone_matrices())
        self.uncompared = [
            new
            for (_, new), verdict in structure.verdicts.items()
            if (not verdict or verdict.is_live) and new.role != "constant"
        ]
        self._unmatched: list[Var] = []
        if is_across:
            told = {*structure.added, *structure.removed}
            lone = {var for flow in (before, after) for op, var in flow.uses if op in told}
            refolded = [new for old, new in pairing.pairs if old in self._folded]
            unmatched = (var for var in (*news, *refolded, *olds) if var.role == "parameter")
            self._unmatched = [var for var in unmatched if var not in lone]
        self.uncompared = list(dict.fromkeys(self.uncompared + self._unmatched))
        self.moved = sorted(self._moved(), key=lambda pair: -pair.relative)

    def _moved(self) -> list[Pair]:
        users: dict[Var, Op] = {}
        for op, weight in (*self._before.uses, *self._after.uses):
            users.setdefault(weight, op)
        structure, pairs = self._structure, []
        for (old, new), axes in self.pairing.pairs.items():
            verdict = structure.verdicts.get((old, new))
            is_moved = verdict and verdict.differs and old not in self._folded
            if is_moved and (gap := movement(old, new, axes)) and not math.isnan(gap.relative):
                scope = self._before.scope(users[old])
                places = structure.drawn(users[old], users[new]), structure.shown(old, new)
                pairs.append(
                    Pair(real(old), real(new), axes, gap, old.name, scope, *places, gap.relative)
                )
        return pairs

    def notes(self) -> list[str]:
        """How the weights were compared, and how many could not be."""
        verdicts = self._structure.verdicts.items()
        # An exporter may share one weight between two layers, or store a shared one twice.
        weights = [verdict for pair, verdict in verdicts if {v.role for v in pair} != {"constant"}]
        known = [verdict for verdict in weights if verdict and not verdict.is_live]
        live = sum(verdict.is_live for verdict in weights if verdict)
        notes = []
        if known:
            differing = sum(verdict.differs for verdict in known)
            unsure = sum(not verdict.differs and not verdict.is_exact for verdict in known)
            note = f"Weights that differ: {differing:,} of {len(known):,}"
            notes.append(f"{note} ({unsure:,} agree in their summaries)." if unsure else f"{note}.")
        if live:
            notes.append(
                f"{counted(live, 'weight')} could not be compared: both sides read the same live "
                "array. To keep the earlier values, load a copy.deepcopy() of the model, or save "
                "it, before it changes."
            )
        if unknown := len(weights) - len(known) - live:
            notes.append(f"{counted(unknown, 'weight')} could not be compared, for lack of values.")
        if self._unmatched:
            why = "batch norms were folded in" if self._folded else "the other side has none like"
            why += "" if self._folded else " it" if len(self._unmatched) == 1 else " them"
            notes.append(f"{counted(len(self._unmatched), 'weight')} could not be compared: {why}.")
        return notes


def _are_alike(old: Var, new: Var) -> bool:
    """An op that was replaced may have a scale where the other had a weight."""
    return long_axes(old.shape) == long_axes(new.shape) and is_float(old) == is_float(new)


def _folded(before: Dataflow, unpaired: set[Var]) -> set[Var]:
    """The weights of each layer and its batch norm, where `after` has folded the two into one."""
    return {
        weight
        for op in before.weights
        for var in op.output_vars
        if is_folded_away(before, var)
        and (norm := before.readers[var][0].producer)
        and not unpaired.isdisjoint(before.weights[norm])
        for weight in (*before.weights[op], *before.weights[norm])
    }
