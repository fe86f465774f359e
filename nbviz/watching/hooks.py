"""Hooks on every module of a model, which copies and pickles of it do not get."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import Any, NamedTuple

_KEYS = count(-1, -1)
"""The frameworks count up from 0."""


class Tables(NamedTuple):
    """The attributes in which a framework's module keeps its hooks."""

    before: str
    with_kwargs: str
    after: str
    always: str


class Hooks:
    """All modules have the same hooks by the same key, so a compiler sees equal blocks as equal."""

    def __init__(
        self,
        modules: Iterable[Any],
        tables: Tables,
        before: Callable[[Any], Callable[..., None]],
        after: Callable[..., None],
    ) -> None:
        """`before` gives a module's hook."""
        self._key = next(_KEYS)
        self._entries = [
            (module, table, entry)
            for module in modules
            for name, entry in zip(tables, (before(module), True, after, True), strict=True)
            if isinstance(table := vars(module).get(name), OrderedDict)
        ]
        self._is_lifted = True
        for _, table, _ in self._entries:
            vars(table)["__reduce_ex__"] = partial(_without_ours, table)
        self.put_back()

    def lift(self, but: object) -> None:
        """PyTorch's attention layers leave their fast path if they have hooks, and its results
        differ."""
        self._is_lifted = True
        for module, table, _ in self._entries:
            if module is not but:
                table.pop(self._key, None)

    def put_back(self) -> None:
        if self._is_lifted:
            self._is_lifted = False
            for _, table, entry in self._entries:
                table[self._key] = entry

    def remove(self) -> None:
        self.lift(None)
        for _, table, _ in self._entries:
            if not any(map(is_ours, table)):
                vars(table).pop("__reduce_ex__", None)
        self._entries = []


def is_ours(key: object) -> bool:
    return isinstance(key, int) and key < 0


def _without_ours(table: OrderedDict[Any, Any], _protocol: int) -> tuple[Any, ...]:
    theirs = [(key, entry) for key, entry in table.items() if not is_ours(key)]
    return OrderedDict, (), None, None, iter(theirs)
