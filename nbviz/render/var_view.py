"""The view of a program's value."""

from __future__ import annotations

from dataclasses import replace

from nbviz.errors import NbvizError
from nbviz.ir import Var
from nbviz.scene.cards import card_options, kept_tensor
from nbviz.tensors import TensorView
from nbviz.tensors.adapters import as_tensor, open_tensor
from nbviz.tensors.cards.options import Options
from nbviz.tensors.cards.view import Subject, SummaryView
from nbviz.tensors.errors import TensorError

_NOT_KEPT = 'trace with keep="its.scope" or values="full" to keep its values'


def var_view(var: Var, given: Options) -> TensorView:
    """With the names and labels that the trace found, unless others are given."""
    summary = var.summary if var.is_summarized else None
    found = card_options(var, summary)
    options = replace(
        given,
        names=found.names if given.names is None else given.names,
        labels={**found.labels, **given.labels},
    )
    try:
        array, loss = kept_tensor(var), _NOT_KEPT
    except NbvizError as error:  # As for a weight that has been trained since the trace.
        array, loss = None, str(error)
    if array is None and summary and summary.excerpt and summary.excerpt.edge is None:
        array = summary.excerpt.items
    if array is not None:
        kept = as_tensor(array)
        if summary and summary.info.note != open_tensor(kept).info.note:
            options = replace(options, note=summary.info.note)
        return TensorView(Subject(lambda: kept), options, var.name, var.grad_summary)
    if summary is None:
        reason = loss if var.read else var.absent or "trace the program first"
        raise TensorError(f"{var.name} has no values: {reason}")
    refusal = f"only the summary of {var.name} is left: {loss}"
    if options.facets is not None or options.images:
        raise TensorError(refusal)
    return SummaryView(summary, options, var.name, var.grad_summary, refusal)
