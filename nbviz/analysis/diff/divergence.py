"""The first place at which two runs stop agreeing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from os.path import commonprefix

from nbviz.analysis.diff.arrays import real
from nbviz.analysis.diff.comparison import Comparison
from nbviz.analysis.diff.dataflow import Dataflow, is_call, is_float
from nbviz.analysis.diff.gap import percent
from nbviz.analysis.diff.pair import Pair
from nbviz.analysis.diff.tolerance import DEFAULT_RTOL, Tolerance, rounding
from nbviz.analysis.diff.value_pairing import Link
from nbviz.analysis.kinds import op_kind
from nbviz.ir import Op, Var

_JUMP = 10
"""An error that is this many times what it inherited began where it is."""


@dataclass(frozen=True, repr=False)
class Divergence:
    """The first value that differs between two runs.

    Attributes:
        op: The op of `after` that made the value, or the first that reads it if it is an input.
            If `after` left a step out, it is that op of `before`.
        scope: The module that holds the fault, dotted, as in `before`.
        stretch: The ops of `before` since the last values that agree. The fault is in one of them.
        before: The value in the first run, as `after` is in the second.
        pair: The two, with their `relative` error and their `difference()`.
        by_element: Whether their elements were compared, and not only their sketches.
        message: The place, the size of the difference, its worst element and the tolerance.

    Example:
        >>> x = torch.tensor([-1.0, 2.0])
        >>> found = nbviz.diff(torch.nn.ReLU(), torch.nn.ELU(), x).first_divergence()
        >>> found.op.type, found.pair.where
        ('elu', '[0]')
    """

    op: Op
    scope: str
    stretch: list[Op]
    pair: Pair
    where: str
    difference: str
    """How the values differ. Unlike the other texts, it quotes values."""
    method: str

    @property
    def before(self) -> Var:
        return self.pair.before

    @property
    def after(self) -> Var:
        return self.pair.after

    @property
    def by_element(self) -> bool:
        return self.pair.by_element

    @property
    def message(self) -> str:
        relative = self.pair.relative
        size = f", by {percent(relative)}" if 0 < relative < float("inf") else ""
        return f"{self.where}{size}: {self.difference}. {self.method}"

    def __repr__(self) -> str:
        return self.message


def first_excess(comparison: Comparison) -> Link | None:
    """The first pair that is past the tolerance."""
    place = {var: at for at, var in enumerate(comparison.pairs.before.sources)}
    links = [*comparison.links.values(), *comparison.detours, *comparison.outputs]
    past = (link for link in links if comparison.gap(link).excess)
    return min(past, key=lambda link: place.get(link.before, len(place)), default=None)


def onset(comparison: Comparison, link: Link) -> Link:
    """A small fault may pass the default tolerance only once later layers have amplified it."""
    dtypes = real(link.before).dtype, real(link.after).dtype
    floor = 16 * rounding(*dtypes)
    floor = max(floor, DEFAULT_RTOL["float32"] / 10 if "float32" in dtypes else 0)
    found = link
    while comparison.tolerance == Tolerance() and (parent := comparison.parents.get(found.before)):
        inherited = comparison.gap(parent).relative
        if _JUMP * inherited < comparison.gap(found).relative:
            break
        if inherited <= floor or parent.before.producer is None:
            is_jump = 4 * inherited < comparison.gap(found).relative
            return found if is_jump else link
        found = parent
    return found


def find_divergence(
    comparison: Comparison, make_pair: Callable[[Link], Pair], method: str
) -> Divergence | None:
    if (excess := first_excess(comparison)) is None:
        return None
    before, after = comparison.pairs.before, comparison.pairs.after
    link = onset(comparison, excess)
    old, new = link.before, link.after
    difference = str(comparison.gap(excess).excess)
    if link is not excess and excess.before.producer:
        difference = f"it grows, until at {before.label(excess.before.producer)} {difference}"
    stretch: list[Op] = []
    if link in comparison.inputs or new.producer is None:
        readers = (op for op in after.weights if new in op.input_vars)
        op = next(readers, None) or new.producer or after.program.ops[0]
        scope, where = "", f"The input {new.name} already differs"
    elif link in comparison.detours or _is_appended(comparison, link):
        op = _outermost(after, new.producer)
        scope, where = after.scope(op), f"Values first differ at {after.label(op)}"
        where += "" if comparison.pairs.matching else f", which only {after.program.name} has"
    else:
        stretch = _stretch(comparison, old)
        op, scope, where = _located(comparison, link, stretch, new.producer)
    return Divergence(op, scope, stretch, make_pair(link), where, difference, method)


def _located(
    comparison: Comparison, link: Link, stretch: list[Op], maker: Op
) -> tuple[Op, str, str]:
    pairs = comparison.pairs
    before, after, matching = pairs.before, pairs.after, pairs.matching
    working = [op for op in stretch if op_kind(op) != "shape"] or stretch
    first, last = (_outermost(before, op) for op in (working[0], working[-1]))
    scope = ".".join(commonprefix([before.scopes[op] for op in working]))  # noqa: RUF071 (tuples)
    place = f"at {before.label(last)}"
    if first is not last:
        place = f"between {before.label(first)} and {before.label(last)}"
    if _is_left_out(comparison, link) and not (matching and last in matching.ops.forward):
        return last, scope, f"Values first differ {place}, which {after.program.name} leaves out"
    op = maker if matching else _outermost(after, maker)
    if matching and first is last:
        place = f"at {after.label(op)}"
    elif not matching:
        place += f" ({after.label(op) if not scope else op.id} in {after.program.name})"
    return op, scope, f"Values first differ {place}"


def _is_left_out(comparison: Comparison, link: Link) -> bool:
    """Whether `after` goes on with a value that `before` has only earlier."""
    if link.evidence not in ("read", "certain"):
        return False
    after, parent = comparison.pairs.after, comparison.parents.get(link.before)
    return parent is not None and after.origin(parent.after) is after.origin(link.after)


def _is_appended(comparison: Comparison, link: Link) -> bool:
    """Whether `after` has the output from before, but goes on."""
    inner = comparison.pairs.values.links.get(link.before)
    if inner is None or inner.after is link.after or link not in comparison.outputs:
        return False
    return (gap := comparison.measured(inner)) is not None and not gap.excess


def _stretch(comparison: Comparison, var: Var) -> list[Op]:
    flow = comparison.pairs.before
    # Masks and indices that are made on the side would put half of the program into it.
    carrying: set[Var] = set()
    for value, sources in flow.sources.items():
        weights = flow.weights.get(value.producer, ()) if value.producer else ()
        if is_float(value) and (weights or not value.producer or not carrying.isdisjoint(sources)):
            carrying.add(value)
    ops, pending, seen = set(), [var], {var}
    while pending:
        ops.add((value := pending.pop()).producer)
        for source in flow.sources.get(value, ()):
            is_open = source not in comparison.links and source not in seen
            if is_open and (source in carrying or value not in carrying):
                seen.add(source)
                pending.append(source)
    return [op for op in flow.weights if op in ops]


def _outermost(flow: Dataflow, op: Op) -> Op:
    """An op in the body of a plain call is known by that call."""
    while not op.scope and op in flow.owners and is_call(flow.owners[op]):
        op = flow.owners[op]
    return op
