"""Pair the items of two sequences, by one key after another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from rapidfuzz.distance import Levenshtein

T = TypeVar("T", bound=Hashable)
Key = Callable[[T], Hashable]
"""Items may pair where their keys are equal. A key of `None` pairs with nothing."""

_EXPECTED_EDITS = 64
"""With this hint, alignment takes time in proportion to length × edits, and not to length²."""


class Pairing(Generic[T]):
    """A one-to-one relation between items from before and items from after."""

    def __init__(self) -> None:
        self.forward: dict[T, T] = {}
        self.backward: dict[T, T] = {}

    def add(self, old: T, new: T) -> None:
        if old not in self.forward and new not in self.backward:
            self.forward[old], self.backward[new] = new, old

    def free(self, olds: Iterable[T], news: Iterable[T]) -> tuple[list[T], list[T]]:
        return (
            [old for old in olds if old not in self.forward],
            [new for new in news if new not in self.backward],
        )

    def unique(self, olds: Iterable[T], news: Iterable[T], key: Key[T]) -> list[tuple[T, T]]:
        """Free items whose key no other free item has, wherever they are."""
        olds, news = self.free(olds, news)
        if not olds or not news:
            return []
        first, second = _grouped(olds, key), _grouped(news, key)
        return [
            (alike[0], second[value][0])
            for value, alike in first.items()
            if value is not None and len(alike) == len(second.get(value, ())) == 1
        ]

    def aligned(
        self, orders: Sequence[tuple[Sequence[T], Sequence[T]]], key: Key[T]
    ) -> Iterator[tuple[T, T]]:
        """Free items that line up under the fewest edits, in the order that needs the fewest."""
        free_olds, free_news = self.free(*orders[0])
        if not free_olds or not free_news:
            return
        numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
        old_codes = {old: numbers[key(old)] for old in free_olds}
        new_codes = {new: numbers[key(new)] for new in free_news}
        if set(old_codes.values()).isdisjoint(new_codes.values()):
            return
        # Pairs made earlier stay in the sequences, where they hold the alignment in place.
        scripts = []
        for olds, news in orders:
            first = [old_codes[old] if old in old_codes else numbers[old] for old in olds]
            second = [
                new_codes[new] if new in new_codes else numbers[self.backward[new]] for new in news
            ]
            edits = Levenshtein.editops(first, second, score_hint=_EXPECTED_EDITS)
            scripts.append((edits, olds, news))
        edits, olds, news = min(scripts, key=lambda script: len(script[0]))
        for run in edits.as_matching_blocks():
            for step in range(run.size):
                if olds[run.a + step] in old_codes:
                    yield olds[run.a + step], news[run.b + step]


def _grouped(items: Iterable[T], key: Key[T]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
