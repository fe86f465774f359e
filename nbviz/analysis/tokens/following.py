"""Carry the labels of an axis from an op's operands to its results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from nbviz.analysis.cost.operands import Unknown, dims, first, rank, size, unlisted
from nbviz.analysis.tokens.axes import RULES, rule_of
from nbviz.ir import Op, Var


class Track(NamedTuple):
    """Index `i` of `axis` has the label `labels[i // repeat % len(labels)]`.

    So it survives being merged with the batch, or with the heads, and being split again.
    """

    axis: int
    labels: Sequence[str]
    repeat: int = 1


Tracks = Mapping[Var, list[Track]]


def follow(op: Op, result: Var, tracks: Tracks) -> list[Track]:
    rule = rule_of(op)
    try:
        found = list(_CHANGING.get(rule, _moved)(op, result, tracks))
    except (Unknown, AttributeError, LookupError, TypeError, ValueError):
        return []  # An op may have a known name with other operands and attributes.
    by_axis: dict[int, list[Track]] = defaultdict(list)
    for track in found:
        by_axis[track.axis].append(track)
    # Operands that disagree, as those of `x[1:] - x[:-1]` do, leave no label.
    return [one for one, *others in by_axis.values() if all(one == other for other in others)]


def _moved(op: Op, result: Var, tracks: Tracks) -> Iterator[Track]:
    rule = RULES.get(rule_of(op))
    for var, at, to in rule(op, result) if rule else ():
        for track in tracks.get(var, ()):
            if track.axis == at and to >= 0 and dims(var)[at] == dims(result)[to]:
                yield track._replace(axis=to)


def _reshaped(op: Op, result: Var, tracks: Tracks) -> Iterator[Track]:
    """In row-major order, the elements of one token stay the same distance apart."""
    source = first(op)
    also_transposes = op.type == "reshape" and op.attrs.get("dimensions")  # JAX's may.
    if size(source) != size(result) or not size(source) or also_transposes:
        return
    old, new = dims(source), dims(result)
    for axis, labels, repeat in tracks.get(source, ()):
        stride, fits = repeat * prod(old[axis + 1 :]), []
        for to in range(len(new)):
            inner = prod(new[to + 1 :])
            if stride % inner == 0 and inner * new[to] % (stride * len(labels)) == 0:
                fits.append(Track(to, labels, stride // inner))
        # Only a lone token fits several axes. It takes the last that is as short as itself.
        yield from sorted(fits, key=lambda track: new[track.axis] == len(labels))[-1:]


def _joined(op: Op, result: Var, tracks: Tracks) -> Iterator[Track]:
    parts = [var for var in unlisted(op.input_vars) if var.dtype == result.dtype and var.size]
    parts = [var for var in parts if rank(var) == rank(result)]
    for axis, length in enumerate(dims(result)):
        along = [t for var in parts for t in tracks.get(var, ()) if t.axis == axis]
        if len(along) < len(parts):
            continue  # A part without labels may be in any order.
        if all(dims(var)[axis] == length for var in parts):
            yield from along
        elif sum(len(track.labels) for track in along) == length:
            yield Track(axis, tuple(label for track in along for label in track.labels))


def _indexed(op: Op, result: Var, tracks: Tracks) -> Iterator[Track]:
    """By the text of an index. One with a tensor or a list raises `ValueError`."""
    source, items = first(op), op.attrs["index"].split(", ")
    spare = [":"] * (rank(source) - sum(item not in ("None", "...") for item in items))
    gap = items.index("...") if "..." in items else len(items)
    places: dict[int, tuple[int, slice]] = {}
    at = to = 0
    for item in (*items[:gap], *spare, *items[gap + 1 :]):
        if ":" in item:
            places[at] = to, slice(*(int(bound) if bound else None for bound in item.split(":")))
        elif item != "None":
            int(item)
        at, to = at + (item != "None"), to + (item == "None" or ":" in item)
    for track in tracks.get(source, ()):
        if track.axis in places:
            to, part = places[track.axis]
            length = dims(source)[track.axis]
            if dims(result)[to] == length:
                yield track._replace(axis=to)
            elif len(track.labels) == length and dims(result)[to]:
                yield Track(to, tuple(track.labels[part]))


_CHANGING = {"reshape": _reshaped, "concat": _joined, "index": _indexed}
