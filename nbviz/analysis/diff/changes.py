"""What differs between two ops that are the same op."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from nbviz.analysis.diff.change import Change, Fact
from nbviz.analysis.diff.fingerprints import holds, is_stored, settings
from nbviz.analysis.diff.matching import Matching
from nbviz.analysis.diff.values import Verdict, compare_stored
from nbviz.ir import Dim, Op, Var
from nbviz.ir.scope import module_path
from nbviz.runs.redaction import LEFT_OUT, Redacted
from nbviz.tensors import format_shape

NOTHING = "none"


def label(op: Op) -> str:
    """`linear in h.0.mlp`, or the op's id where it has no scope."""
    return f"{op.type} in {'.'.join(module_path(op, op.scope))}" if op.scope else op.id


def named_operands(slots: dict[str, list[Var]]) -> dict[str, Var]:
    return {
        slot if len(members) == 1 else f"{slot}[{position}]": var
        for slot, members in slots.items()
        for position, var in enumerate(members)
        if var.role != "holder"
    }


class Comparer:
    def __init__(self, matching: Matching) -> None:
        self.matching = matching
        self.verdicts: dict[tuple[Var, Var], Verdict | None] = {}
        """For each pair of weights or constants that was looked at."""
        self._feeds = {*matching.before.feeds, *matching.after.feeds}

    def change(self, old: Op, new: Op) -> Change | None:
        change = Change("changed")
        if old.type != new.type:
            change.facts.append(("type", old.type, new.type))
        change.facts += _attribute_facts(old, new)
        for slot, first, second in side_by_side(_tensor_attributes(old), _tensor_attributes(new)):
            self._read(slot, first, second, change)
        for slot, first, second in side_by_side(old.inputs, new.inputs):
            self._read(slot, first, second, change)
        for slot, first, second in side_by_side(old.outputs, new.outputs):
            if first and second and is_stored(first) and is_stored(second):
                self._stored(slot, first, second, change)
            else:
                change.facts += _type_facts(slot, first, second)
        if len(old.blocks) != len(new.blocks):
            change.facts.append(("bodies", str(len(old.blocks)), str(len(new.blocks))))
        for before, after in zip(old.blocks, new.blocks, strict=False):
            name = after.label or "body"
            for place, (first, second) in enumerate(zip_longest(before.args, after.args)):
                change.facts += _type_facts(f"{name} argument {place}", first, second)
            for place, (first, second) in enumerate(zip_longest(before.results, after.results)):
                self._read(f"{name} result {place}", first, second, change)
        return change if change.facts or change.values else None

    def redacted(self) -> int:
        """How many attributes and constants one side or both leave out."""
        if not (self.matching.before.is_redacted or self.matching.after.is_redacted):
            return 0
        attributes = {
            (new, name)
            for old, new in self.matching.ops.forward.items()
            for name, value in (*old.attrs.items(), *new.attrs.items())
            if isinstance(value, Redacted)
        }
        return len(attributes) + len({new for _, new in self.verdicts if new.role == "constant"})

    def interface(self) -> list[Fact]:
        """How the inputs and outputs of the programs themselves differ."""
        matching, change = self.matching, Change("changed")
        before, after = matching.before, matching.after
        feeds = [(old, new) for old in before.feeds if (new := matching.vars.forward.get(old))]
        for name, old, new in _with_leftovers(feeds, before.feeds, after.feeds):
            change.facts += _type_facts(f"input {name}", old, new)
        for name, old, new in _with_leftovers(matching.fetches, before.fetches, after.fetches):
            self._read(f"output {name}", old, new, change)
            if old and new and not (is_stored(old) and is_stored(new)):
                change.facts += _type_facts(f"output {name}", old, new)
        return change.facts + [(name, "a constant", "another") for name, _, _ in change.values]

    def _read(self, slot: str, old: Var | None, new: Var | None, change: Change) -> None:
        if old is None or new is None:
            change.facts.append((slot, _source(old), _source(new)))
        elif is_stored(old) and is_stored(new):
            self._stored(slot, old, new, change)
            # A constant that cannot be read is known by the op that gives it.
            is_unread = old.role == "constant" and not self.verdicts[old, new]
            if is_unread and old.producer and new.producer:
                change.facts += _attribute_facts(old.producer, new.producer, f"{slot} ")
        elif self._is_rewired(old, new):
            change.facts.append((f"{slot} from", _source(old), _source(new)))

    def _stored(self, slot: str, old: Var, new: Var, change: Change) -> None:
        change.facts += _type_facts(slot, old, new)
        if (old, new) not in self.verdicts:
            self.verdicts[old, new] = compare_stored(old, new)
        if (verdict := self.verdicts[old, new]) and verdict.differs:
            change.values.append((slot, old, new))

    def _is_rewired(self, old: Var, new: Var) -> bool:
        """An edge to an op that was added or removed is part of that change, and not another."""
        ops, values = self.matching.ops, self.matching.vars
        if values.forward.get(old) is new:
            return False
        if old.producer and not is_stored(old) and old.producer not in ops.forward:
            return False
        if new.producer and not is_stored(new) and new.producer not in ops.backward:
            return False
        # Values that nothing declares, as in a Paddle program without feeds, pair by their use.
        if all(not v.producer and not is_stored(v) and v not in self._feeds for v in (old, new)):
            values.add(old, new)
        return values.forward.get(old) is not new


def side_by_side(
    before: dict[str, list[Var]], after: dict[str, list[Var]]
) -> Iterator[tuple[str, Var | None, Var | None]]:
    """Operands by the name of their slot, and those whose slot was renamed by kind and order."""
    olds, news = named_operands(before), named_operands(after)
    yield from ((slot, olds[slot], var) for slot, var in news.items() if slot in olds)
    gone, come = [s for s in olds if s not in news], [s for s in news if s not in olds]
    for stored in (False, True):
        for old, new in zip_longest(
            (slot for slot in gone if is_stored(olds[slot]) == stored),
            (slot for slot in come if is_stored(news[slot]) == stored),
            fillvalue="",
        ):
            yield new or old, olds.get(old), news.get(new)


def _with_leftovers(
    pairs: list[tuple[Var, Var]], olds: list[Var], news: list[Var]
) -> Iterator[tuple[str, Var | None, Var | None]]:
    kept_olds, kept_news = {old for old, _ in pairs}, {new for _, new in pairs}
    yield from ((new.name, old, new) for old, new in pairs)
    yield from ((old.name, old, None) for old in olds if old not in kept_olds)
    yield from ((new.name, None, new) for new in news if new not in kept_news)


def _type_facts(slot: str, old: Var | None, new: Var | None) -> Iterable[Fact]:
    if old is None or new is None:
        yield slot, _typed(old), _typed(new)
        return
    if _shapes_differ(old.shape, new.shape):
        yield f"{slot} shape", format_shape(old.shape), format_shape(new.shape)
    if old.dtype and new.dtype and old.dtype != new.dtype:
        yield f"{slot} dtype", old.dtype, new.dtype


def _shapes_differ(old: tuple[Dim, ...] | None, new: tuple[Dim, ...] | None) -> bool:
    """Neither a size that is unknown on one side nor a renamed symbol is a change."""
    if old == new or old is None or new is None:
        return False
    return len(old) != len(new) or any(
        a != b and None not in (a, b) and (isinstance(a, int) or isinstance(b, int))
        for a, b in zip(old, new, strict=True)
    )


def _typed(var: Var | None) -> str:
    return NOTHING if var is None else f"{var.dtype or 'tensor'} {format_shape(var.shape)}"


def _source(var: Var | None) -> str:
    if var is None:
        return NOTHING
    if is_stored(var):
        return f"{var.role} {format_shape(var.shape)}"
    if var.producer is None:
        return var.name
    maker, outputs = var.producer, var.producer.output_vars
    result = f"result {outputs.index(var)} of " if len(outputs) > 1 else ""
    scope = f" in {'.'.join(module_path(maker, maker.scope))}" if maker.scope else ""
    return result + maker.id + scope


def _attribute_facts(old: Op, new: Op, prefix: str = "") -> Iterator[Fact]:
    before, after = settings(old), settings(new)
    was, now = old.defaults or {}, new.defaults or {}
    # A default may differ between two versions of an op.
    for name in before | after | {name: None for name in was if name in now}:
        first, second = before.get(name, was.get(name)), after.get(name, now.get(name))
        # The texts are equal for NaN, and for a list and a tuple.
        if first != second and _text(first) != _text(second) and _are_comparable(first, second):
            yield prefix + name, _text(first), _text(second)


def _are_comparable(first: Any, second: Any) -> bool:
    """What redaction kept of two attributes can differ, but what it left out could be anything."""
    if first is LEFT_OUT or second is LEFT_OUT:
        return False
    return isinstance(first, Redacted) == isinstance(second, Redacted)


def _tensor_attributes(op: Op) -> dict[str, list[Var]]:
    tensors = {name: value for name, value in op.attrs.items() if holds(value, Var)}
    return {name: value if isinstance(value, list) else [value] for name, value in tensors.items()}


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return NOTHING if value is None else repr(value)
