"""Find which op of one program is which op of another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from nbviz.analysis.diff.align import Key, Pairing
from nbviz.analysis.diff.scopes import Path, pair_scopes
from nbviz.analysis.diff.traits import TraitTable, all_reads, computations, is_stored
from nbviz.program import Block, Op, Program, Var


class Matching:
    """The ops, values, bodies and scopes that two programs have in common."""

    def __init__(self, before: Program, after: Program) -> None:
        self.before, self.after = before, after
        self.ops: Pairing[Op] = Pairing()
        self.vars: Pairing[Var] = Pairing()
        self.blocks: Pairing[Block] = Pairing()
        self.scopes: dict[Block, dict[Path, Path]] = {}
        """For each block from before, the paths that its scopes have after."""
        self.traits = TraitTable()
        self.fetches = _pair_ends(before.fetches, after.fetches)
        for old, new in _pair_ends(before.feeds, after.feeds):
            self.vars.add(old, new)
        self._match(before.global_block(), after.global_block(), self.fetches)

    def _match(self, before: Block, after: Block, ends: list[tuple[Var, Var]]) -> None:
        self.blocks.add(before, after)
        for old, new in zip(before.args, after.args, strict=False):
            self.vars.add(old, new)
        _BlockMatcher(self, before, after, ends).run()
        for op in before.ops:
            if op.blocks and op in self.ops.forward:
                for first, second in zip(op.blocks, self.ops.forward[op].blocks, strict=False):
                    self._match(first, second, [*zip(first.results, second.results, strict=False)])


def _pair_ends(olds: list[Var], news: list[Var]) -> list[tuple[Var, Var]]:
    """Inputs or outputs: by position if some were only renamed, and else by name first."""
    names = [{var.name for var in side} for side in (olds, news)]
    if len(olds) == len(news) and (names[0] != names[1] or len(names[0]) < len(olds)):
        return list(zip(olds, news, strict=True))
    pairing: Pairing[Var] = Pairing()
    for old, new in pairing.unique(olds, news, lambda var: var.name):
        pairing.add(old, new)
    return [*pairing.forward.items(), *zip(*pairing.free(olds, news), strict=False)]


class _Graph:
    """One block's ops, and who reads what."""

    def __init__(self, block: Block, ends: list[Var]) -> None:
        self.ops = computations(block)
        self.members = set(self.ops)
        self._ends = ends

    @cached_property
    def readers(self) -> dict[Var, list[Op]]:
        readers = defaultdict(list)
        for op in self.ops:
            for var in dict.fromkeys(op.input_vars):
                readers[var].append(op)
        return readers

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


class _BlockMatcher:
    """Pairs ops on the strongest evidence first: weights, then scope and likeness, then place."""

    def __init__(
        self, matching: Matching, before: Block, after: Block, ends: list[tuple[Var, Var]]
    ) -> None:
        self.ops, self.vars, self.traits = matching.ops, matching.vars, matching.traits
        self.ends = ends
        self.before = _Graph(before, [old for old, _ in ends])
        self.after = _Graph(after, [new for _, new in ends])
        self.scopes = pair_scopes(self.before.ops, self.after.ops, self.traits)
        matching.scopes[before] = self.scopes

    def run(self) -> None:
        olds, news, traits = self.before.ops, self.after.ops, self.traits
        orders = [(self.before.depth_first(), self.after.depth_first()), (olds, news)]
        if orders[0] == orders[1]:
            orders.pop()
        for scoped in (self.in_scope, lambda key: key):
            self.add(self.ops.unique(olds, news, scoped(self.own_weights)))
            self.add(self.ops.aligned(orders, scoped(lambda op: traits[op].context)))
            for key in (scoped(lambda op: traits[op].form), scoped(lambda op: op.type)):
                self.add(self.ops.aligned(orders, key))
                self.grow(key)
        self.add(self.ops.unique(olds, news, lambda op: traits[op].weights))
        self.grow(lambda op: op.type)
        self.add(self.replaced())

    def own_weights(self, op: Op) -> Hashable:
        weights = self.traits[op].weights
        return weights and (op.type, weights)

    def in_scope(self, key: Key[Op]) -> Key[Op]:
        def scoped_key(op: Op) -> Hashable:
            home = self.scopes.get(op.scope) if op in self.before.members else op.scope
            return None if (value := key(op)) is None else (home, value)

        return scoped_key

    def add(self, pairs: Iterable[tuple[Op, Op]]) -> None:
        for old, new in pairs:
            self.ops.add(old, new)
            for first, second in zip(old.output_vars, new.output_vars, strict=False):
                self.vars.add(first, second)

    def links(self, ops: Iterable[Op]) -> Iterator[tuple[Var, Var]]:
        """Values that paired ops read or write at the same place."""
        for old in ops:
            if new := self.ops.forward.get(old):
                yield from zip(old.input_vars, new.input_vars, strict=False)
                yield from zip(old.output_vars, new.output_vars, strict=False)

    def has_free_ops(self) -> bool:
        return all(self.ops.free(self.before.ops, self.after.ops))

    def grow(self, key: Key[Op]) -> None:
        """Spread along the edges from the pairs so far, to ops that have moved in the order."""
        if not self.has_free_ops():
            return
        pending = [*self.links(self.before.ops), *self.ends]
        seen = set()
        while pending:
            old, new = link = pending.pop()
            if link in seen or is_stored(old):
                continue
            seen.add(link)
            makers = self.before.makers([old]), self.after.makers([new])
            pairs = self.ops.unique(*makers, key)
            if self.vars.forward.get(old) is new:
                pairs += self.ops.unique(self.before.readers[old], self.after.readers[new], key)
            self.add(pairs)
            pending += self.links(op for op, _ in pairs)

    def replaced(self) -> Iterator[tuple[Op, Op]]:
        """Ops of different types that have the same inputs and a reader in common."""
        if not self.has_free_ops():
            return
        for first, second in (*self.links(self.before.ops), *self.ends):
            olds, news = self.ops.free(self.before.makers([first]), self.after.makers([second]))
            for old, new in zip(olds, news, strict=False):
                reads = [self.vars.forward.get(v) for v in old.input_vars if v.role == "value"]
                is_plain = not old.blocks and not new.blocks
                if is_plain and reads == [var for var in new.input_vars if var.role == "value"]:
                    yield old, new
