"""Pair the scopes of two blocks, so that `layers.2` finds itself again as `layers.3`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from os.path import commonprefix

import numpy as np

from nbviz.analysis.diff.align import Key, Pairing, grouped
from nbviz.analysis.diff.arrays import long_axes
from nbviz.analysis.diff.fingerprints import FingerprintTable
from nbviz.analysis.diff.gap import norm
from nbviz.ir import Op
from nbviz.tensors.dtypes import kind_of
from nbviz.tensors.source import Array

Path = tuple[str, ...]

_NUMBER = re.compile(r"[._]?\d+")
_LEAST_SAMPLE = 32
_LEAST_COSINE = 0.85


@dataclass(eq=False)
class _Scope:
    path: Path
    fingerprints: FingerprintTable
    ops: list[Op] = field(default_factory=list)
    """Also those of the scopes inside."""
    children: dict[str, _Scope] = field(default_factory=dict)

    @cached_property
    def stem(self) -> str:
        return _NUMBER.sub("", self.path[-1])

    # Sums do not depend on the order of the ops.
    @cached_property
    def types(self) -> int:
        return sum(hash((op.type,)) for op in self.ops)

    @cached_property
    def form(self) -> int:
        return sum(self.fingerprints[op].form for op in self.ops)

    @cached_property
    def weights(self) -> int:
        return sum(self.fingerprints[op].weights or 0 for op in self.ops)

    @cached_property
    def direction(self) -> Array | None:
        """Of a sample of the largest matrix. Training turns it only a little."""
        weights = (var for op in self.ops for var in op.input_vars if var.role == "parameter")
        matrices = (var for var in weights if len(long_axes(var.shape)) > 1)
        by_size = sorted(matrices, key=lambda var: -(var.size or 0))
        sample = self.fingerprints.sample(by_size[0]) if by_size else None
        if sample is None or sample.size < _LEAST_SAMPLE or kind_of(sample.dtype) != "float":
            return None
        centred = np.nan_to_num(sample.astype(float), posinf=0, neginf=0)
        centred -= centred.mean()
        return centred / size if (size := norm(centred)) else None


_LIKENESS: list[Key[_Scope]] = [
    lambda scope: (scope.stem, scope.form),
    lambda scope: (scope.stem, scope.types),
]
_LAST_RESORT: list[Key[_Scope]] = [
    lambda scope: scope.types,
    lambda scope: scope.path[-1],
    lambda scope: scope.stem or scope,
]


def pair_scopes(
    olds: list[Op], news: list[Op], fingerprints: FingerprintTable, apart: set[Op]
) -> dict[Path, Path]:
    """For each scope from before that is still there, its path after.

    `apart` gets the ops of the layers that, by their weights, only one side has.
    """
    return dict(_pairs(_tree(olds, fingerprints), _tree(news, fingerprints), apart))


def common_scope(ops: list[Op]) -> Path:
    return tuple(commonprefix([op.scope for op in ops]))  # noqa: RUF071 (it compares tuples too)


def _tree(ops: list[Op], fingerprints: FingerprintTable) -> _Scope:
    root = _Scope((), fingerprints)
    for op in ops:
        scope = root
        for name in op.scope:
            if name not in scope.children:
                scope.children[name] = _Scope((*scope.path, name), fingerprints)
            scope = scope.children[name]
            scope.ops.append(op)
    return root


def _pairs(before: _Scope, after: _Scope, apart: set[Op]) -> Iterator[tuple[Path, Path]]:
    yield before.path, after.path
    olds, news = list(before.children.values()), list(after.children.values())
    pairing: Pairing[_Scope] = Pairing()
    numbered = {scope.stem for scope in (*olds, *news) if scope.stem != scope.path[-1]}
    pairing.extend(pairing.unique(olds, news, lambda s: None if s.stem in numbered else s.stem))
    pairing.extend(pairing.unique(olds, news, lambda s: (s.stem, s.weights) if s.weights else None))
    pairing.extend(_retrained(*pairing.free(olds, news)))
    if lone := _come_and_gone(pairing, olds, news):
        pairing.apart.update(lone)
        apart.update(op for scope in lone for op in scope.ops)
    for keys in (_LIKENESS, _LAST_RESORT):
        pairing.extend(chain(*pairing.aligned([(olds, news)], keys)))
        # Layers that a tool has put in another order.
        pairing.extend(pairing.unique(olds, news, lambda s: (s.path[-1], s.types)))
    for old, new in pairing.forward.items():
        yield from _pairs(old, new, apart)


def _retrained(olds: list[_Scope], news: list[_Scope]) -> Iterator[tuple[_Scope, _Scope]]:
    """Layers of one form whose weights are near each other, and near no other's."""
    later = grouped(news, lambda scope: (scope.stem, scope.form))
    for key, alike in grouped(olds, lambda scope: (scope.stem, scope.form)).items():
        first, second = (
            {s: s.direction for s in side if key in later and s.direction is not None}
            for side in (alike, later.get(key, []))
        )
        if len({len(direction) for direction in (*first.values(), *second.values())}) != 1:
            continue
        if first and second:
            near = np.array([*first.values()]) @ np.array([*second.values()]).T > _LEAST_COSINE
            sole = near & (near.sum(0) == 1) & (near.sum(1, keepdims=True) == 1)
            rows, columns = list(first), list(second)
            yield from ((rows[row], columns[column]) for row, column in np.argwhere(sole))


def _come_and_gone(
    pairing: Pairing[_Scope], olds: list[_Scope], news: list[_Scope]
) -> list[_Scope]:
    """Layers with weights of their own, where the other side has none between the same two.

    They look alike, so an alignment would rather pair them and all that lies between.
    """
    gaps: list[dict[_Scope | None, list[_Scope]]] = [defaultdict(list), defaultdict(list)]
    for side, scopes in enumerate((olds, news)):
        last = None
        for scope in scopes:
            if scope in (pairing.backward if side else pairing.forward):
                last = pairing.backward.get(scope, scope)
            elif scope.weights:
                gaps[side][last].append(scope)
    gone, come = (
        [
            s
            for last, run in own.items()
            if last not in other
            for s in run
            if s.direction is not None
        ]
        for own, other in (gaps, gaps[::-1])
    )
    return [*gone, *come] if gone and come else []
