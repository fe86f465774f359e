"""Pair the scopes of two blocks, so that `layers.2` finds itself again as `layers.3`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from os.path import commonprefix

from nbviz.analysis.diff.align import Key, Pairing
from nbviz.analysis.diff.fingerprints import FingerprintTable
from nbviz.ir import Op

Path = tuple[str, ...]

_NUMBER = re.compile(r"[._]?\d+")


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


_LIKENESS: list[Key[_Scope]] = [
    lambda scope: (scope.stem, scope.form),
    lambda scope: (scope.stem, scope.types),
]
_LAST_RESORT: list[Key[_Scope]] = [
    lambda scope: scope.types,
    lambda scope: scope.path[-1],
    lambda scope: scope.stem or scope,
]


def pair_scopes(olds: list[Op], news: list[Op], fingerprints: FingerprintTable) -> dict[Path, Path]:
    """For each scope from before that is still there, its path after."""
    return dict(_pairs(_tree(olds, fingerprints), _tree(news, fingerprints)))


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


def _pairs(before: _Scope, after: _Scope) -> Iterator[tuple[Path, Path]]:
    yield before.path, after.path
    olds, news = list(before.children.values()), list(after.children.values())
    pairing: Pairing[_Scope] = Pairing()
    numbered = {scope.stem for scope in (*olds, *news) if scope.stem != scope.path[-1]}
    pairing.extend(pairing.unique(olds, news, lambda s: None if s.stem in numbered else s.stem))
    pairing.extend(pairing.unique(olds, news, lambda s: (s.stem, s.weights) if s.weights else None))
    for keys in (_LIKENESS, _LAST_RESORT):
        pairing.extend(chain(*pairing.aligned([(olds, news)], keys)))
        # Layers that a tool has put in another order.
        pairing.extend(pairing.unique(olds, news, lambda s: (s.path[-1], s.types)))
    for old, new in pairing.forward.items():
        yield from _pairs(old, new)
