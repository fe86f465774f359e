"""A diff as plain text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from nbviz.analysis.diff.change import Change, Fact
from nbviz.analysis.diff.changes import label
from nbviz.analysis.diff.fingerprints import computations, in_run_order
from nbviz.analysis.diff.scopes import Path, common_scope
from nbviz.analysis.diff.structure import Structure
from nbviz.ir import Block, Op
from nbviz.ir.scope import module_path

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_NAMED_TYPES = 4


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def fact_text(fact: Fact) -> str:
    return f"{fact[0]} {fact[1]} → {fact[2]}"


def listed(names: list[str]) -> str:
    more = len(names) - _NAMED_TYPES
    return ", ".join(names[:_NAMED_TYPES]) + (f" and {more:,} more" if more > 0 else "")


def op_counts(structure: Structure, is_traced: bool) -> str:
    lists = {"added": structure.added, "removed": structure.removed, "changed": structure.changed}
    counts = [f"{counted(len(ops), 'op')} {status}" for status, ops in lists.items() if ops]
    if structure.matching is None:
        compared = "values and weights" if is_traced else "weights"
        sentence = f"The formats share no ops, so only {compared} were compared."
        return f"{sentence} By their weights: {', '.join(counts)}." if counts else sentence
    sentence = f"{', '.join(counts) or 'No op differs'}."
    return f"{sentence} The inputs or outputs differ." if structure.interface else sentence


def lines_of(structure: Structure) -> list[str]:
    lines = [f"~ {fact_text(fact)}" for fact in structure.interface]
    lines += change_lines(structure.merged.global_block(), structure.changes, structure.originals)
    # Across frameworks, the added ops are not in the program that is drawn.
    undrawn = [] if structure.matching else structure.added
    runs = groupby(undrawn, lambda op: op.scope[:1])
    return lines + [f"+ {_run_text(list(run))}" for _, run in runs]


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
    scope = module_path(run[0], common_scope(run))
    place = f"in {'.'.join(scope)}" if scope else f"from {run[0].id}"
    return f"{len(ops):,} ops {place}: {', '.join(names)}{', …' * (len(types) > len(names))}"
