"""The wiring of one block, as matching needs it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property

from nbviz.analysis.diff.fingerprints import FingerprintTable, all_reads, computations
from nbviz.ir import Block, Op, Var


class Graph:
    """One block's ops, and who reads what."""

    def __init__(self, block: Block, ends: list[Var], fingerprints: FingerprintTable) -> None:
        self.ops = computations(block)
        self.members = set(self.ops)
        self._ends = ends
        self._fingerprints = fingerprints

    @cached_property
    def readers(self) -> dict[Var, list[Op]]:
        readers = defaultdict(list)
        for op in self.ops:
            for var in dict.fromkeys(op.input_vars):
                readers[var].append(op)
        return readers

    def fates(self, identity: Callable[[Var], Hashable]) -> dict[Op, int]:
        """A hash of all that is downstream of each op, and of all that flows into that.

        `identity` tells apart the values that come from outside the block.
        """
        pasts: dict[Op, int] = {}
        made: dict[Var, Hashable] = {}
        for op in self.ops:
            sources = (hash((at, made.get(var) or identity(var))) for at, var in _placed_reads(op))
            pasts[op] = hash((self._fingerprints[op].form, sum(sources)))
            made.update((var, (pasts[op], place)) for place, var in enumerate(op.output_vars))
        uses = defaultdict(int, {var: hash((place,)) for place, var in enumerate(self._ends)})
        fates = {}
        for op in reversed(self.ops):
            fates[op] = hash((pasts[op], *(uses[var] for var in op.output_vars)))
            for place, var in _placed_reads(op):
                uses[var] += hash((fates[op], place))
        return fates

    def makers(self, values: Iterable[Var]) -> list[Op]:
        return [var.producer for var in values if var.producer and var.producer in self.members]

    def depth_first(self) -> list[Op]:
        """An order that follows from the wiring, however a tool has sorted the ops."""
        done: dict[Op, None] = {}
        entered: set[Op] = set()
        stack = [*self.makers(self._ends), *self.ops][::-1]
        while stack:
            if (op := stack[-1]) in entered:
                done[stack.pop()] = None
            else:
                entered.add(op)
                stack += [maker for maker in self.makers(all_reads(op)) if maker not in done][::-1]
        return list(done)


def _placed_reads(op: Op) -> Iterator[tuple[Hashable, Var]]:
    """Each read with its place, told in a way that the order of a body's ops does not affect."""
    yield from enumerate(op.input_vars)
    for number, body in enumerate(op.blocks):
        yield from (((number, place), var) for place, var in enumerate(body.results))
        for inner in body.ops:
            yield from (((number, inner.type, place), var) for place, var in _placed_reads(inner))
