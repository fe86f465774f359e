"""Give a trace its tokens, from the lookups of the word embedding onwards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from nbviz.analysis.cost.operands import unlisted
from nbviz.analysis.kinds import op_kind
from nbviz.analysis.tokens import captions
from nbviz.analysis.tokens.axes import indices_of, is_lookup, rule_of
from nbviz.analysis.tokens.following import Track, follow
from nbviz.analysis.tokens.vocabulary import Vocabulary
from nbviz.ir import Block, Op, Program, Var
from nbviz.ir.dialect import family
from nbviz.runs.run import Run
from nbviz.tensors import as_array

_CHOOSING = ("argmax", "multinomial")
_MOST_ROWS = 4
"""A label lists the token of each row of the batch, so a larger batch has labels only where its
rows agree."""


def add_tokens(program: Program, run: Run, vocabulary: Vocabulary) -> None:
    steps = list(_steps(program.global_block()))
    ops = [step for step in steps if isinstance(step, Op)]
    lookups = {op: rows for op in ops if is_lookup(op) and (rows := _rows(op)) >= vocabulary.known}
    # A table of positions may be as long as a small vocabulary, but seldom closer to its size.
    rows = min(lookups.values(), default=0)
    if not 0 < rows <= 2 * vocabulary.known + 128:
        program.notes.append(
            f"No tokens are shown: no embedding fits the tokenizer's {vocabulary.known:,} tokens."
        )
        return
    vocabulary = Vocabulary(vocabulary.tokenizer, rows)
    ids = _ids(steps, [op for op in lookups if lookups[op] == rows], rows)
    logits = _logits(steps, rows)
    tracks: dict[Var, list[Track]] = {}

    def label(var: Var, found: list[Track]) -> None:
        if var in ids and var.read and var.size:
            numbers = as_array(var.read())
            found = _own_track(numbers, vocabulary) or found
            captions.describe_ids(run, var, numbers, vocabulary)
        if var in logits:
            found = [*found, Track(len(var.shape or ()) - 1, vocabulary)]
        if found:
            tracks[var], shape = found, var.shape or ()
            whole = {axis: labels for axis, labels, _ in found if len(labels) == shape[axis]}
            run.measurement(var).labels = whole

    for var in ids:
        if var.producer is None:
            label(var, [])
    for step in steps:
        if isinstance(step, Op):
            for var in step.output_vars:
                label(var, follow(step, var, tracks) if var.shape is not None else [])
        else:
            label(step[1], tracks.get(step[0], []))
    captions.describe_logits(logits, tracks, vocabulary)
    for op in ops:
        if family(op.type) in _CHOOSING and (chosen := op.output_vars[:1]) and chosen[0] in ids:
            captions.name_step(run, op, vocabulary)


Step = Op | tuple[Var, Var]
"""An op, or a result of a called function and the name that it has outside."""


def _is_call(op: Op) -> bool:
    """Whether it has one body, which reads its operands directly, as a jitted function does."""
    bodies = [body for body in op.blocks if not body.args]
    return len(op.blocks) == len(bodies) == 1 and len(bodies[0].results) == len(op.output_vars)


def _steps(block: Block) -> Iterator[Step]:
    for op in block.ops:
        if _is_call(op):
            yield from _steps(op.blocks[0])
            yield from zip(op.blocks[0].results, op.output_vars, strict=True)
        else:
            yield op


def _rows(lookup: Op) -> int:
    ids = indices_of(lookup)
    shapes = (var.shape for var in lookup.input_vars if var is not ids and var.shape)
    rows = next((shape[0] for shape in shapes if len(shape) == 2), 0)
    return rows if ids and isinstance(rows, int) else 0


def _ids(steps: list[Step], lookups: list[Op], rows: int) -> set[Var]:
    """The values that are looked up, what they were cut from, and what is appended to them."""
    ids = set(filter(None, map(indices_of, lookups)))
    for step in reversed(steps):
        if not isinstance(step, Op):
            ids.update(step[:1] if step[1] in ids else ())
        elif result := next((var for var in step.output_vars if var in ids), None):
            ids.update(var for var in _sources(step, result) if "int" in str(var.dtype))
    for op in (step for step in steps if isinstance(step, Op) and step.output_vars):
        result, rule = op.output_vars[0], rule_of(op)
        is_appended = rule == "concat" and not ids.isdisjoint(unlisted(op.input_vars))
        is_copy = any(var in ids and _is_equal(var, result) for var in op.input_vars)
        if is_appended or (is_copy and op_kind(op) == "shape") or _chooses(op, rows):
            ids.add(result)
    return ids


def _sources(op: Op, result: Var) -> list[Var]:
    rule, operands = rule_of(op), [var for var in op.input_vars if var.role == "value"]
    if rule == "concat":
        return unlisted(operands)
    if rule in ("reshape", "transpose", "slice", "index", "select"):
        return operands[:1]
    return [var for var in operands if _is_equal(var, result)]


def _is_equal(one: Var, other: Var) -> bool:
    sketches = [var.summary.sketch for var in (one, other) if var.is_summarized and var.summary]
    checksums = [sketch.checksum for sketch in sketches if sketch]
    return len(checksums) == 2 and checksums[0] == checksums[1]


def _chooses(op: Op, rows: int) -> bool:
    if family(op.type) not in _CHOOSING or not (scores := op.input_vars[0]).size:
        return False
    is_along_tokens = (op.output_vars[0].size or 0) * rows == scores.size
    return is_along_tokens and (scores.shape or ())[-1:] == (rows,)


def _logits(steps: list[Step], rows: int) -> set[Var]:
    """The results of the last product, if it has a column for each token."""
    before_a_product: set[Var] = set()
    logits = set()
    for step in reversed(steps):
        reads, writes = (step.input_vars, step.output_vars) if isinstance(step, Op) else zip(step)
        is_product = isinstance(step, Op) and op_kind(step) == "linear"
        is_inner = not before_a_product.isdisjoint(writes)
        if is_product and not is_inner and writes and (writes[0].shape or ())[-1:] == (rows,):
            logits.add(writes[0])
        if is_product or is_inner:
            before_a_product.update(var for var in reads if "int" not in str(var.dtype))
    return logits


def _own_track(numbers: np.ndarray, vocabulary: Vocabulary) -> list[Track]:
    """Along the last axis that is longer than 1."""
    if not numbers.ndim:
        return []
    long = [axis for axis, length in enumerate(numbers.shape) if length > 1]
    axis = long[-1] if long else min(numbers.ndim - 1, 1)
    columns = np.moveaxis(numbers, axis, 0).reshape(numbers.shape[axis], -1).tolist()
    distinct: Sequence[list[int]] = [row if len(set(row)) > 1 else row[:1] for row in columns]
    if max(map(len, distinct)) > _MOST_ROWS:
        return []
    return [Track(axis, tuple(" | ".join(map(vocabulary.label, ids)) for ids in distinct))]
