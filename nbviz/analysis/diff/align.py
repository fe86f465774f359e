"""Pair the items of two sequences, by one key after another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import Generic, TypeVar

from rapidfuzz.distance import Editops, Levenshtein

T = TypeVar("T", bound=Hashable)
Key = Callable[[T], Hashable]
"""Items may pair where their keys are equal."""

_EXPECTED_EDITS = 64
"""With this hint, alignment takes time in proportion to length × edits, and not to length²."""


class Pairing(Generic[T]):
    """A one-to-one relation between items from before and items from after."""

    def __init__(self) -> None:
        self.forward: dict[T, T] = {}
        self.backward: dict[T, T] = {}
        self.apart: set[T] = set()
        """Items that are known to have no partner."""

    def add(self, old: T, new: T) -> bool:
        """Pair the two if both are free, and say whether they were."""
        are_free = old not in self.forward and new not in self.backward
        if are_free := are_free and self.apart.isdisjoint((old, new)):
            self.forward[old], self.backward[new] = new, old
        return are_free

    def extend(self, pairs: Iterable[tuple[T, T]]) -> None:
        for old, new in pairs:
            self.add(old, new)

    def free(self, olds: Iterable[T], news: Iterable[T]) -> tuple[list[T], list[T]]:
        return (
            [old for old in olds if old not in self.forward and old not in self.apart],
            [new for new in news if new not in self.backward and new not in self.apart],
        )

    def unique(self, olds: Iterable[T], news: Iterable[T], key: Key[T]) -> list[tuple[T, T]]:
        """Free items whose key no other free item has, wherever they are. `None` is no key."""
        olds, news = self.free(olds, news)
        if not olds or not news:
            return []
        first, second = grouped(olds, key), grouped(news, key)
        return [
            (alike[0], second[value][0])
            for value, alike in first.items()
            if value is not None and len(alike) == len(second.get(value, ())) == 1
        ]

    def aligned(
        self, orders: Sequence[tuple[Sequence[T], Sequence[T]]], keys: Sequence[Key[T]]
    ) -> list[list[tuple[T, T]]]:
        """For each key, the free items that it lines up, in the order that needs the fewest edits.

        An item is spelt with a letter for each key, so the more keys agree, the better it fits.
        """
        found: list[list[tuple[T, T]]] = [[] for _ in keys]
        letters: dict[Hashable, int] = defaultdict(lambda: len(letters))

        def spell(item: T) -> list[int]:
            return [letters[level, key(item)] for level, key in enumerate(keys)]

        free_olds, free_news = self.free(*orders[0])
        if not free_olds or not free_news:
            return found
        words = {old: spell(old) for old in free_olds}
        new_words = {new: spell(new) for new in free_news}
        if set(chain(*words.values())).isdisjoint(chain(*new_words.values())):
            return found
        # Pairs made earlier stay in the sequences, where they hold the alignment in place.
        for old in orders[0][0]:
            if old in self.forward:
                words[old] = new_words[self.forward[old]] = [letters[old]] * len(keys)
        for item in self.apart:
            words[item] = new_words[item] = [letters[item]] * len(keys)

        def script(olds: Sequence[T], news: Sequence[T]) -> Editops:
            first, second = (
                chain(*map(words.__getitem__, olds)),
                chain(*map(new_words.__getitem__, news)),
            )
            return Levenshtein.editops([*first], [*second], score_hint=_EXPECTED_EDITS)

        edits, (olds, news) = min(((script(*o), o) for o in orders), key=lambda both: len(both[0]))
        for run in edits.as_matching_blocks():
            for step in range(run.size):
                place, level = divmod(run.a + step, len(keys))
                if olds[place] not in self.forward:
                    found[level].append((olds[place], news[(run.b + step) // len(keys)]))
        return found


def grouped(items: Iterable[T], key: Key[T]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
