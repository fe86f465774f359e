"""The first place at which two runs stop agreeing."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from nbviz.analysis.diff.changes import label, side_by_side
from nbviz.analysis.diff.fingerprints import all_reads, in_run_order
from nbviz.analysis.diff.matching import Matching
from nbviz.analysis.diff.values import Tolerance, Verdict, compare_traced
from nbviz.ir import Op, Program, Var


@dataclass(frozen=True, repr=False)
class Divergence:
    """The first value that differs between two traces."""

    op: Op
    """The op of `after` that made the value, or the first that reads it if it is an input."""
    before: Var
    after: Var
    by_element: bool
    """Whether all elements were compared up to here, and not only summaries."""
    where: str
    difference: str
    """How the values differ. Unlike the other texts, it quotes values."""
    method: str

    @property
    def message(self) -> str:
        """The finding in two sentences, for people."""
        return f"{self.where}: {self.difference}. {self.method}"

    def __repr__(self) -> str:
        return self.message


def is_traced(program: Program) -> bool:
    return any(_is_recorded(var) for op in program.ops for var in op.output_vars)


def _is_recorded(var: Var) -> bool:
    return var.role == "value" and var.is_summarized


class Runs:
    """The values of two traces, side by side."""

    def __init__(self, matching: Matching, tolerance: Tolerance) -> None:
        self._matching, self._tolerance = matching, tolerance
        self._ops = list(in_run_order(matching.after.global_block().ops))
        self._counterparts = _counterparts(matching)
        self._verdicts: dict[Var, tuple[Var, Verdict] | None] = {}

    def differing(self, var: Var) -> Var | None:
        """The value from before that this one fails to agree with."""
        found = self._compare(var)
        return found[0] if found and found[1].difference else None

    @property
    def agreement(self) -> str:
        """What to say if no value differs."""
        pairs = [
            (old, var.summary)
            for var, found in self._verdicts.items()
            if found and (old := found[0].summary) and var.summary
        ]
        limits = f" beyond {self._tolerance.text(pairs)}" if pairs else ""
        return f"No traced value differs{limits}"

    @property
    def method(self) -> str:
        """How the values so far were compared."""
        if not any(self._verdicts.values()):
            return "No values of the two traces correspond."
        if self._by_element:
            return "Values were compared element by element."
        return (
            "Values were compared by their summaries, which can miss a difference; "
            'trace with values="full" to compare every element.'
        )

    @property
    def _by_element(self) -> bool:
        pairs = ((found[0], new) for new, found in self._verdicts.items() if found)
        return all(old.read and new.read for old, new in pairs)

    def first_divergence(self) -> Divergence | None:
        for var in self._matching.after.feeds:
            readers = (op for op in self._ops if var in op.input_vars)
            if self.differing(var) and (op := next(readers, var.producer)):
                return self._found(op, var, f"The input {var.name} already differs")
        rewritten: set[Var] = set()
        for op in self._ops:
            # An optimiser may work in another form for a while, such as another layout.
            in_rewrite = self._begins_rewrite(op) or not rewritten.isdisjoint(op.input_vars)
            for var in op.output_vars:
                if in_rewrite and not self._agrees(var):
                    rewritten.add(var)
                if self.differing(var) and (not in_rewrite or var in self._lasting):
                    return self._found(op, var, f"Values first differ at {label(op)}")
        return None

    def _begins_rewrite(self, op: Op) -> bool:
        ops = self._matching.ops
        if op not in ops.backward or ops.backward[op].type != op.type:
            return True
        makers = (var.producer for var in ops.backward[op].input_vars if var.role == "value")
        return any(maker and maker not in ops.forward for maker in makers)

    @cached_property
    def _lasting(self) -> set[Var]:
        """The values from which a difference can be followed to an output."""
        after = self._matching.after
        ends = after.fetches or self._ops[-1].output_vars
        lasting = {var for var in ends if not self._agrees(var)}
        for op in reversed(self._ops):
            if not lasting.isdisjoint(op.output_vars):
                lasting.update(var for var in all_reads(op) if not self._agrees(var))
        return lasting

    def _agrees(self, var: Var) -> bool:
        return self._compare(var) is not None and not self.differing(var)

    def _compare(self, var: Var) -> tuple[Var, Verdict] | None:
        """A value agrees if it agrees with any of its counterparts."""
        if var not in self._verdicts:
            found = None
            for old in self._counterparts.get(var, ()):
                if verdict := compare_traced(old, var, self._tolerance):
                    found = old, verdict
                    if not verdict.difference:
                        break
            self._verdicts[var] = found
        return self._verdicts[var]

    def _found(self, op: Op, var: Var, where: str) -> Divergence:
        found = self._compare(var)
        assert found and found[1].difference
        return Divergence(
            op, found[0], var, self._by_element, where, found[1].difference, self.method
        )


def _counterparts(matching: Matching) -> dict[Var, dict[Var, None]]:
    """For each value, those from before that the same op made, or that the same op read.

    The two differ after a fusion: a convolution then gives what its batch norm gave before.
    """
    ops = [(old, new) for old, new in matching.ops.forward.items() if old.type == new.type]
    pairs: list[tuple[Var | None, Var | None]] = [
        (matching.vars.backward.get(var), var) for var in matching.after.feeds
    ]
    pairs += [(a, b) for old, new in ops for _, a, b in side_by_side(old.outputs, new.outputs)]
    pairs += [(a, b) for old, new in ops for _, a, b in side_by_side(old.inputs, new.inputs)]
    for before, after in matching.blocks.forward.items():
        pairs += zip(before.results, after.results, strict=False)
    counterparts: dict[Var, dict[Var, None]] = defaultdict(dict)
    for old, new in (*pairs, *matching.fetches):
        if old and new and _is_recorded(old) and _is_recorded(new):
            counterparts[new][old] = None
    return counterparts
