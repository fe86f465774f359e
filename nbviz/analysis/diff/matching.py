"""Find which op of one program is which op of another."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from nbviz.analysis.diff.align import Key, Pairing, grouped
from nbviz.analysis.diff.fingerprints import FingerprintTable, is_stored
from nbviz.analysis.diff.graph import Graph
from nbviz.analysis.diff.scopes import Path, pair_scopes
from nbviz.ir import Block, Op, Program, Var


def match(before: Program, after: Program) -> Matching:
    """Names are trusted only if that leaves fewer differences, as it does after an optimiser."""
    fingerprints = FingerprintTable()
    by_structure = Matching(before, after, fingerprints, trust_names=False)
    if not by_structure.goes_against_names():
        return by_structure
    return min(
        by_structure, Matching(before, after, fingerprints, trust_names=True), key=Matching.cost
    )


class Matching:
    """The ops, values, bodies and scopes that two programs have in common."""

    def __init__(
        self, before: Program, after: Program, fingerprints: FingerprintTable, *, trust_names: bool
    ) -> None:
        self.before, self.after = before, after
        self.trust_names = trust_names
        self.ops: Pairing[Op] = Pairing()
        self.vars: Pairing[Var] = Pairing()
        self.blocks: Pairing[Block] = Pairing()
        self.scopes: dict[Block, dict[Path, Path]] = {}
        """For each block from before, the paths that its scopes have after."""
        self.fingerprints = fingerprints
        self.fetches = _pair_ends(before.fetches, after.fetches)
        self.vars.extend(_pair_ends(before.feeds, after.feeds))
        self._match(before.global_block(), after.global_block(), self.fetches)

    def goes_against_names(self) -> bool:
        namesakes = Pairing[Op]().unique(self.before.ops, self.after.ops, _name)
        return any(self.ops.forward.get(old, new) is not new for old, new in namesakes)

    def cost(self) -> int:
        """Roughly, how many ops differ."""
        cost = len(self.before.ops) + len(self.after.ops) - 2 * len(self.ops.forward)
        for old, new in self.ops.forward.items():
            was, now = self.fingerprints[old], self.fingerprints[new]
            sources = zip(
                map(self.vars.forward.get, _flowing_in(old)), _flowing_in(new), strict=False
            )
            cost += was.form != now.form or was.weights != now.weights
            cost += any(a and a is not b and b in self.vars.backward for a, b in sources)
        return cost

    def _match(self, before: Block, after: Block, ends: list[tuple[Var, Var]]) -> None:
        self.blocks.add(before, after)
        self.vars.extend(zip(before.args, after.args, strict=False))
        matcher = _BlockMatcher(self, before, after, ends)
        if self.trust_names:
            matcher.add(self.ops.unique(matcher.before.ops, matcher.after.ops, _name))
        matcher.run()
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
    pairing.extend(pairing.unique(olds, news, lambda var: var.name))
    return [*pairing.forward.items(), *zip(*pairing.free(olds, news), strict=False)]


class _BlockMatcher:
    """Pairs ops on the strongest evidence first: weights, then scope and likeness, then place."""

    def __init__(
        self, matching: Matching, before: Block, after: Block, ends: list[tuple[Var, Var]]
    ) -> None:
        self.ops, self.vars, self.fingerprints = matching.ops, matching.vars, matching.fingerprints
        self.ends = ends
        self.before = Graph(before, [old for old, _ in ends], self.fingerprints)
        self.after = Graph(after, [new for _, new in ends], self.fingerprints)
        self.scopes = pair_scopes(
            self.before.ops, self.after.ops, self.fingerprints, self.ops.apart
        )
        matching.scopes[before] = self.scopes

    def run(self) -> None:
        olds, news, fingerprints = self.before.ops, self.after.ops, self.fingerprints
        keys: list[Key[Op]] = [
            lambda op: fingerprints[op].context,
            lambda op: fingerprints[op].form,
            _type,
        ]
        if any(op.scope for op in (*olds, *news)):
            self.pair_by(*map(self.in_scope, (self.own_weights, *keys)))
        self.pair_by(self.own_weights, *keys)
        self.add(self.ops.unique(olds, news, lambda op: fingerprints[op].weights))
        self.grow(_type)
        self.add(self.bypassed())
        self.add(self.replaced())

    def pair_by(self, weights: Key[Op], context: Key[Op], form: Key[Op], kind: Key[Op]) -> None:
        self.add(self.ops.unique(self.before.ops, self.after.ops, weights))
        self.follow(context)
        if self.has_free_ops():
            in_context, in_form, in_kind = self.ops.aligned(self.orders, [context, form, kind])
            self.add([*in_context, *in_form])
            self.grow(form)
            # The type alone is weak evidence, so an edge counts for more than the order.
            self.grow(kind)
            self.add(in_kind)
            self.grow(kind)

    def own_weights(self, op: Op) -> Hashable:
        weights = self.fingerprints[op].weights
        return weights and (op.type, weights)

    def in_scope(self, key: Key[Op]) -> Key[Op]:
        def scoped_key(op: Op) -> Hashable:
            home = self.scopes.get(op.scope) if op in self.before.members else op.scope
            return None if (value := key(op)) is None else (home, value)

        return scoped_key

    def add(self, pairs: Iterable[tuple[Op, Op]]) -> None:
        for old, new in pairs:
            if self.ops.add(old, new):
                self.vars.extend(zip(old.output_vars, new.output_vars, strict=False))

    def links(self, ops: Iterable[Op]) -> Iterator[tuple[Var, Var]]:
        """Values that paired ops read or write at the same place."""
        for old in ops:
            if new := self.ops.forward.get(old):
                yield from zip(old.input_vars, new.input_vars, strict=False)
                yield from zip(old.output_vars, new.output_vars, strict=False)

    def frontier(self) -> list[tuple[Var, Var]]:
        """The links at which paired ops meet free ones."""
        free, readers = self.ops.free(self.before.ops, ())[0], self.before.readers
        near = [reader for op in free for var in op.output_vars for reader in readers[var]]
        read = dict.fromkeys(var for op in free for var in op.input_vars)
        sources = [(var, twin) for var in read if (twin := self.vars.forward.get(var))]
        return [*sources, *self.links(dict.fromkeys(near)), *self.ends]

    def has_free_ops(self) -> bool:
        return all(self.ops.free(self.before.ops, self.after.ops))

    def follow(self, key: Key[Op]) -> None:
        """Go downstream for as long as like ops read the same values."""
        if not self.has_free_ops():
            return
        olds, news = self.ops.free(self.before.ops, self.after.ops)

        def reading(op: Op) -> tuple[Hashable, ...]:
            return key(op), *_flowing_in(op)

        earlier = grouped(olds, reading)
        for alike in grouped(news, reading).values():
            sources = map(self.vars.backward.get, _flowing_in(alike[0]))
            twins = earlier.get((key(alike[0]), *sources), [])
            if len(twins) == len(alike) == 1:
                self.add(zip(twins, alike, strict=True))
            elif twins:
                by_fate = grouped(twins, self.fates[0].get)
                for fate, same in grouped(alike, self.fates[1].get).items():
                    if len(by_fate[fate]) == len(same):
                        self.add(zip(by_fate[fate], same, strict=True))

    @cached_property
    def orders(self) -> list[tuple[list[Op], list[Op]]]:
        wired = self.before.depth_first(), self.after.depth_first()
        listed = self.before.ops, self.after.ops
        return [listed] if wired == listed else [wired, listed]

    @cached_property
    def fates(self) -> tuple[dict[Op, int], dict[Op, int]]:
        forward, backward = self.vars.forward, self.vars.backward
        return self.before.fates(forward.get), self.after.fates(
            lambda v: v if v in backward else None
        )

    def grow(self, key: Key[Op]) -> None:
        """Spread along the edges from the pairs so far, to ops that have moved in the order."""
        if not self.has_free_ops():
            return
        pending = self.frontier()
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

    def bypassed(self) -> list[tuple[Op, Op]]:
        """Like ops that read the same values, by way of ops that only one program has."""
        olds, news = self.ops.free(self.before.ops, self.after.ops)
        roots: dict[Var, Var] = {}
        keys: dict[Op, Hashable] = {}
        for op in (*olds, *news):
            sources = [roots.get(var) or self.vars.forward.get(var, var) for var in _flowing_in(op)]
            roots.update((var, source) for source in sources[:1] for var in op.output_vars)
            keys[op] = self.fingerprints[op].form, *sources
        return self.ops.unique(olds, news, keys.get)

    def replaced(self) -> Iterator[tuple[Op, Op]]:
        """Ops of different types that have the same inputs and a reader in common."""
        if not self.has_free_ops():
            return
        for first, second in self.frontier():
            olds, news = self.ops.free(self.before.makers([first]), self.after.makers([second]))
            for old, new in zip(olds, news, strict=False):
                reads = list(map(self.vars.forward.get, _flowing_in(old)))
                if reads and reads == _flowing_in(new) and not old.blocks and not new.blocks:
                    yield old, new


def _flowing_in(op: Op) -> list[Var]:
    return [var for var in op.input_vars if var.role == "value"]


def _name(op: Op) -> Hashable:
    return op.type, op.name or tuple(var.name for var in op.output_vars)


def _type(op: Op) -> str:
    return op.type
