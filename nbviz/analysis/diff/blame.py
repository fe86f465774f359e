"""Find the first value that differs, and the op or the stretch of ops that is to blame."""

from __future__ import annotations

import math
from collections.abc import Callable
from os.path import commonprefix

from nbviz.analysis.diff.arrays import real
from nbviz.analysis.diff.comparison import JUMP, Comparison
from nbviz.analysis.diff.dataflow import Dataflow, is_call, is_float
from nbviz.analysis.diff.divergence import Divergence
from nbviz.analysis.diff.pair import Pair
from nbviz.analysis.diff.tolerance import DEFAULT_RTOL, Tolerance, rounding
from nbviz.analysis.diff.value_pairing import Link
from nbviz.analysis.kinds import op_kind
from nbviz.ir import Op, Var
from nbviz.ir.scope import module_path

_GRADUAL = 4
"""A layer with no fault may multiply the error that it inherits by this much."""


def first_excess(comparison: Comparison) -> Link | None:
    """The first pair that is past the tolerance."""
    place = {var: at for at, var in enumerate(comparison.pairs.before.sources)}
    links = [*comparison.links.values(), *comparison.detours, *comparison.outputs]
    past = (link for link in links if comparison.gap(link).excess)
    return min(past, key=lambda link: place.get(link.before, len(place)), default=None)


def onset(comparison: Comparison, link: Link) -> Link:
    """A small fault may pass the default tolerance only once later layers have amplified it."""
    dtypes = real(link.before).dtype, real(link.after).dtype
    floor = max(16 * rounding(*dtypes), DEFAULT_RTOL["float32"] / 10 * ("float32" in dtypes))
    chain = [link]
    while comparison.tolerance == Tolerance() and _growth(comparison, chain[-1]) < JUMP:
        parent = comparison.parents.get(chain[-1].before)
        if parent is None or comparison.gap(parent).relative <= floor or not parent.before.producer:
            break
        chain.append(parent)
    steepest = max(chain, key=lambda each: _growth(comparison, each))
    return steepest if _growth(comparison, steepest) > _GRADUAL else link


def _growth(comparison: Comparison, link: Link) -> float:
    inherited = comparison.inherited(link.before)
    return comparison.gap(link).relative / inherited if inherited else math.inf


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
    elif _growth(comparison, link) <= _GRADUAL and link in comparison.links.values():
        method = f"Most of the error is inherited; errors() ranks its sources. {method}"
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
    shared = commonprefix([before.scopes[op] for op in working])  # noqa: RUF071 (of tuples)
    scope = ".".join(module_path(last, tuple(shared)))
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
