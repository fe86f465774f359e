"""The FLOPs of a product of several tensors, multiplied in the cheapest order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import combinations
from math import prod

Axes = dict[Hashable, int]
"""The size of each axis of a tensor, by its label."""
Group = tuple[int, ...]
Splits = Callable[[Group], Iterator[tuple[Group, Group]]]

_MAX_EINSUM, _MAX_CHAIN = 8, 64
"""With more operands, the search for the order takes too long."""


def einsum_flops(equation: str, shapes: Sequence[Sequence[int]]) -> int | None:
    if len(shapes) > _MAX_EINSUM:
        return None
    operands, arrow, result = equation.replace(" ", "").partition("->")
    tensors = list(map(_axes, operands.split(","), shapes))
    kept: set[Hashable] = set(result) if arrow else {c for c in operands if operands.count(c) == 1}
    if "..." in result or not arrow:
        kept.update(range(-max(map(len, shapes)), 0))
    return _cheapest(tensors, kept, _any_splits)


def chain_flops(shapes: Sequence[Sequence[int]]) -> int | None:
    """Of matrices, of which the first and the last may be vectors."""
    if len(shapes) > _MAX_CHAIN:
        return None
    sizes = [prod(shapes[0][:-1]), *(shape[0] for shape in shapes[1:]), prod(shapes[-1][1:])]
    tensors: list[Axes] = [{at: sizes[at], at + 1: sizes[at + 1]} for at in range(len(shapes))]
    return _cheapest(tensors, {0, len(shapes)}, _ordered_splits)


def _axes(term: str, shape: Sequence[int]) -> Axes:
    """Axes under `...` are numbered from the right, and those that broadcast are left out."""
    before, _, after = term.partition("...")
    labels = [*before, *range(len(before) + len(after) - len(shape), 0), *after]
    return {label: size for label, size in zip(labels, shape, strict=True) if size != 1}


def _cheapest(tensors: list[Axes], kept: set[Hashable], splits: Splits) -> int:
    @cache
    def axes(group: Group) -> Axes:
        """What is left of a group's axes once it is multiplied out."""
        needed = kept.union(*(tensor for at, tensor in enumerate(tensors) if at not in group))
        return {label: n for at in group for label, n in tensors[at].items() if label in needed}

    @cache
    def flops(group: Group) -> int:
        costs = []
        for left, right in splits(group):
            both = axes(left) | axes(right)
            step = prod(both.values()) * (2 if len(both) > len(axes(group)) else 1)
            costs.append(flops(left) + flops(right) + step)
        return min(costs, default=0)

    return flops(tuple(range(len(tensors))))


def _any_splits(group: Group) -> Iterator[tuple[Group, Group]]:
    for count in range(1, len(group)):
        for right in combinations(group[1:], count):
            yield tuple(at for at in group if at not in right), right


def _ordered_splits(group: Group) -> Iterator[tuple[Group, Group]]:
    return ((group[:at], group[at:]) for at in range(1, len(group)))
