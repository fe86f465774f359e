"""A diff as plain text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from nbviz.analysis.diff.changes import Change, Fact, label
from nbviz.analysis.diff.fingerprints import computations, in_run_order
from nbviz.analysis.diff.scopes import Path, common_scope
from nbviz.analysis.diff.values import Verdict
from nbviz.ir import Block, Op, Var

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_NAMED_TYPES = 4


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def fact_text(fact: Fact) -> str:
    return f"{fact[0]} {fact[1]} → {fact[2]}"


def weight_notes(verdicts: dict[tuple[Var, Var], Verdict | None]) -> list[str]:
    """How the weights were compared, and how many could not be."""
    weights = {new: v for (_, new), v in verdicts.items() if new.role != "constant"}
    known = [verdict for verdict in weights.values() if verdict and not verdict.is_live]
    live = sum(verdict.is_live for verdict in weights.values() if verdict)
    notes = []
    if known:
        differing = sum(bool(verdict.difference) for verdict in known)
        unsure = sum(not verdict.difference and not verdict.by_element for verdict in known)
        note = f"Weights that differ: {differing:,} of {len(known):,}"
        notes.append(f"{note} ({unsure:,} agree in their summaries)." if unsure else f"{note}.")
    if live:
        notes.append(
            f"{counted(live, 'weight')} could not be compared: both sides read the same live array."
            " To keep the earlier values, load a copy.deepcopy() of the model, or save it,"
            " before it changes."
        )
    if unknown := len(weights) - len(known) - live:
        notes.append(f"{counted(unknown, 'weight')} could not be compared, for lack of values.")
    return notes


def change_lines(
    block: Block, changes: dict[Op, Change], originals: dict[Op, Op], within: str = ""
) -> Iterator[str]:
    """A line for each changed op, and one for each layer or run of ops that came or went.

    A removed op goes by the id and scope of its original.
    """
    ops = computations(block)
    status = {op: changes[op].status if op in changes else None for op in ops}
    found: dict[Path, set[str | None]] = defaultdict(set)
    for scope, state in {(op.scope, status[op]) for op in ops}:
        for depth in range(len(scope)):
            found[scope[: depth + 1]].add(state)

    def unit(op: Op) -> tuple[str | None, Path]:
        """The outermost scope that shares the op's fate, or else its own."""
        prefixes = (op.scope[: depth + 1] for depth in range(len(op.scope)))
        return status[op], next((path for path in prefixes if len(found[path]) == 1), op.scope)

    for (fate, _), members in groupby(ops, unit):
        run = list(members)
        if fate in ("added", "removed"):
            text = _run_text([originals.get(op, op) for op in run])
            yield f"{_SIGNS[fate]} {text}{within}"
            continue
        for op in run:
            if change := changes.get(op):
                parts = list(map(fact_text, change.facts))
                if change.values:
                    parts.append(f"values of {', '.join(name for name, _, _ in change.values)}")
                yield f"{_SIGNS['changed']} {label(op)}{within}: {'; '.join(parts)}"
            for body in op.blocks:
                inside = f", in the {body.label or 'body'} of {label(op)}{within}"
                yield from change_lines(body, changes, originals, inside)


def _run_text(run: list[Op]) -> str:
    ops = list(in_run_order(run))
    if len(ops) == 1:
        return label(ops[0])
    types = Counter(op.type for op in ops)
    names = [f"{name} ×{n}" if n > 1 else name for name, n in types.most_common(_NAMED_TYPES)]
    scope = common_scope(run)
    place = f"in {'.'.join(scope)}" if scope else f"from {run[0].id}"
    return f"{len(ops):,} ops {place}: {', '.join(names)}{', …' * (len(types) > len(names))}"
