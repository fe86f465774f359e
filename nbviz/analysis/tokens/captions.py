"""Ids as text, the top tokens of logits, and the token that ends a step."""

from __future__ import annotations

import numpy as np

from nbviz.analysis.kinds import op_kind
from nbviz.analysis.tokens.following import Tracks
from nbviz.analysis.tokens.vocabulary import Vocabulary
from nbviz.formatting import shortened
from nbviz.ir import Op, Var
from nbviz.ir.dialect import family
from nbviz.runs.run import Run
from nbviz.tensors import as_array

_MOST_ROWS, _TOP, _LONGEST_TEXT = 4, 5, 400


def describe_ids(run: Run, var: Var, numbers: np.ndarray, vocabulary: Vocabulary) -> None:
    if summary := run.measurement(var).summary:
        rows = np.atleast_2d(numbers.squeeze())
        texts = (vocabulary.text(row.ravel().tolist()) for row in rows[:_MOST_ROWS])
        quoted = ", ".join(f"“{shortened(text, _LONGEST_TEXT)}”" for text in texts)
        summary.info.note = f"As text: {quoted}{', …' if len(rows) > _MOST_ROWS else ''}."


def describe_logits(logits: set[Var], tracks: Tracks, vocabulary: Vocabulary) -> None:
    """Also what is made from them by moving values, or by adding a weight."""
    scores = set(logits)
    for var, found in tracks.items():
        op, last = var.producer, len(var.shape or ()) - 1
        if not any(track.labels is vocabulary and track.axis == last for track in found):
            continue
        passes_on = op is not None and (op_kind(op) == "shape" or family(op.type).endswith("add"))
        if var in scores or (op and passes_on and not scores.isdisjoint(op.input_vars)):
            scores.add(var)
            if var.read and var.size and var.summary and not var.summary.nan:
                var.summary.info.note = _top_tokens(var, vocabulary)


def name_step(run: Run, op: Op, vocabulary: Vocabulary) -> None:
    chosen = op.output_vars[0]
    if chosen.read and (chosen.size or 0) <= _MOST_ROWS:
        ids = as_array(chosen.read()).ravel().tolist()
        run.captions[op.id] = " | ".join(f"“{vocabulary.label(id)}”" for id in ids)


def _top_tokens(var: Var, vocabulary: Vocabulary) -> str:
    assert var.read is not None and var.shape is not None
    index = tuple(int(length or 0) - 1 for length in var.shape[:-1])
    scores = as_array(var.read()[index]).astype(np.float64)
    with np.errstate(all="ignore"):
        shares = np.exp(scores - scores.max())
        shares /= shares.sum()
    top = np.argsort(-scores, kind="stable")[:_TOP]
    listed = ", ".join(f"“{vocabulary.label(int(id))}” {shares[id]:.1%}" for id in top)
    tokens = [labels[index[axis]] for axis, labels in var.labels.items() if axis < len(index)]
    place = f" at [{', '.join(map(str, index))}]" if index else ""
    return f"Top tokens{place}{f' (“{tokens[-1]}”)' if tokens else ''}: {listed}."
