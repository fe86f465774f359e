"""Measure the values that were paired, and drop the pairs that later values refute."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from nbviz.analysis.diff.arrays import real
from nbviz.analysis.diff.dataflow import Dataflow, is_float
from nbviz.analysis.diff.ends import end_links, paired_ends
from nbviz.analysis.diff.gap import Gap
from nbviz.analysis.diff.layers import layer_outputs
from nbviz.analysis.diff.matching import Matching
from nbviz.analysis.diff.tolerance import Tolerance
from nbviz.analysis.diff.value_pairing import Link, ValuePairing
from nbviz.analysis.diff.values import compare_traced
from nbviz.analysis.diff.weight_pairing import WeightPairing
from nbviz.ir import Var

Rerun = Callable[[list[tuple[Var, Var]]], None]
"""Runs both sides again, to keep the elements of the first of these pairs and of more that fit."""

_DILUTION = {"made": 300, "read": 30, "alike": 4}
"""By how much a real difference can shrink on its way to the next compared value."""
_LAYER_DILUTION = 100
JUMP = 10
"""An error that is this many times what it inherited began where it is."""


class Correspondence:
    """Which values of two runs are meant to be equal, whatever the tolerance."""

    def __init__(
        self, before: Dataflow, after: Dataflow, weights: WeightPairing, matching: Matching | None
    ) -> None:
        self.before, self.after, self.matching = before, after, matching
        self.values = ValuePairing(before, after, weights, matching)
        self.layers = layer_outputs(before)
        old, new = before.program, after.program
        if matching:
            inputs = [(var, twin) for var in old.feeds if (twin := matching.vars.forward.get(var))]
            outputs = matching.fetches
        else:
            inputs = paired_ends(old.feeds, new.feeds, are_inputs=True)
            outputs = paired_ends(old.fetches, new.fetches, are_inputs=False)
        self.inputs = end_links(inputs, is_across=not matching)
        self.outputs = [
            link
            for link in end_links(outputs, is_across=not matching)
            if not any(map(_are_codes, (link.before, link.after)))
            or is_float(link.before) == is_float(link.after)
        ]


class Comparison:
    """The gap of each pair of values that stands, in the running order of `before`."""

    def __init__(self, pairs: Correspondence, tolerance: Tolerance) -> None:
        self.pairs, self.tolerance = pairs, tolerance
        self._gaps: dict[Link, Gap | None] = {}
        self.excused = False
        self._settle()

    def confirm(self, links: Iterable[Link], rerun: Rerun) -> None:
        """Measure these again, by their elements."""
        rerun([(real(link.before), real(link.after)) for link in links])
        self._gaps = {link: gap for link, gap in self._gaps.items() if gap and gap.by_element}
        self._settle()

    def gap(self, link: Link) -> Gap:
        gap = self.measured(link)
        assert gap is not None
        return gap

    def inherited(self, var: Var) -> float:
        """The relative error of the worst compared value that went into this one."""
        return self.gap(parent).relative if (parent := self.parents.get(var)) else 0.0

    def measured(self, link: Link) -> Gap | None:
        if link not in self._gaps:
            is_strict = link.evidence == "certain"
            self._gaps[link] = compare_traced(*link[:3], self.tolerance, strict=is_strict)
        return self._gaps[link]

    def _settle(self) -> None:
        pairs, flow = self.pairs, self.pairs.before
        self.inputs = list(filter(self.measured, pairs.inputs))
        for feed in self.inputs:
            if self.gap(feed).excess and _is_only_quantised(feed, self.gap(feed)):
                self._gaps[feed] = replace(self.gap(feed), excess=None)
        self.outputs = list(filter(self.measured, pairs.outputs))
        ends = {link.before: link for link in (*self.outputs, *self.inputs)}
        proposed = pairs.values.links | ends
        at_the_end = max((self.gap(link).relative for link in self.outputs), default=1.0)
        later: dict[Var, tuple[float, float]] = {}
        kept: dict[Var, Link] = {}
        for var in reversed(flow.sources):
            errors = [
                error
                for reader in flow.readers[var]
                for error in (
                    (self.gap(kept[reader]).relative,) if reader in kept else later.get(reader, ())
                )
            ]
            if errors:
                later[var] = min(errors), max(errors)
            link = proposed.get(var)
            if link and self._stands(link, *later.get(var, (at_the_end, at_the_end))):
                kept[var] = link
        self.links = dict(reversed(kept.items()))
        self.detours = [
            link
            for link in pairs.values.detours
            if link.before in later and self._stands(link, *later[link.before])
        ]
        self.parents: dict[Var, Link] = {}
        for var, sources in flow.sources.items():
            parents = filter(None, (kept.get(s) or self.parents.get(s) for s in sources))
            if parent := max(parents, key=lambda link: self.gap(link).relative, default=None):
                self.parents[var] = parent
        for link in (*self.links.values(), *self.detours) if self.tolerance == Tolerance() else ():
            if self._is_rounding(link):
                self._gaps[link] = replace(self.gap(link), excess=None)
                self.excused = True

    def _is_rounding(self, link: Link) -> bool:
        """Deep in a network, rounding takes a few small elements past the default tolerance."""
        gap, old, new = self.gap(link), real(link.before).summary, real(link.after).summary
        if not (gap.excess and old and new) or gap.relative >= JUMP * self.inherited(link.before):
            return False
        if (old.nan, old.posinf, old.neginf) != (new.nan, new.posinf, new.neginf):
            return False
        rtol = self.tolerance.limits(old, new)[0]
        widest = rtol * max(abs(old.min or 0), abs(old.max or 0))
        return gap.relative < rtol and gap.peak <= widest

    def _stands(self, link: Link, least: float, most: float) -> bool:
        """A guess is wrong if it differs far more than the values that were computed from it."""
        gap = self.measured(link)
        if gap is None or not gap.excess or link.evidence == "certain":
            return gap is not None
        if link.evidence != "alike":
            return gap.relative <= _DILUTION[link.evidence] * most
        if link.before in self.pairs.layers:
            return gap.relative <= _LAYER_DILUTION * least
        return gap.relative <= _DILUTION["alike"] * least


def _is_only_quantised(link: Link, gap: Gap) -> bool:
    """Whether an input was rounded to its codes, and nothing else."""
    spreads = [(real(var).summary, var.summary) for var in link[:2] if var.dequantized]
    steps = [(a.std or 0) / b.std for a, b in spreads if a and b and b.std]
    typical = gap.norms[2] / math.sqrt(link.before.size or 1)
    return math.isfinite(gap.relative) and max(gap.peak, typical) < 0.51 * sum(steps)


def _are_codes(var: Var) -> bool:
    return real(var).dtype in ("int8", "uint8")
