"""The cards of a program's values, and their explorers."""

from __future__ import annotations

from functools import cache

from nbviz.errors import NbvizError
from nbviz.ir import Var
from nbviz.scene.chunks import Chunks
from nbviz.scene.tables import Json, stated
from nbviz.tensors import StoredArray, Summary, card_html
from nbviz.tensors.cards.explorer.explorable import Explorable, is_explorable, whole_array
from nbviz.tensors.cards.explorer.reading import Reading
from nbviz.tensors.cards.options import Options

SMALLEST_EXPLORER = 4000
"""A smaller tensor takes this much of the budget, since it takes as long to describe."""


def cards(var: Var) -> Json:
    described: Json = {}
    for key, summary in (("card", var.summary), ("gradCard", var.grad_summary)):
        if summary is not None:
            described[key] = card_html(summary, compact=True, options=card_options(var, summary))
            described |= stated(**{f"{key}Opens": is_explorable(summary)})
    return described


def card_options(var: Var, summary: Summary | None) -> Options:
    """The indices of a shard are not those that the labels go by."""
    is_shard = summary is not None and summary.info.shard is not None
    return Options(var.axis_names, labels={} if is_shard else var.labels)


def kept_tensor(var: Var) -> object:
    read = var.read
    return read if read is None or isinstance(read, StoredArray) else read()


def explorable(var: Var, *, of_gradient: bool) -> Explorable:
    summary = var.grad_summary if of_gradient else var.summary
    if summary is None or summary.overview is None or not is_explorable(summary):
        raise NbvizError(f"{var.name} has no values to explore")
    scope = ".".join(var.producer.scope) if var.producer else ""
    title = " · ".join(filter(None, (scope, var.name, "gradient" * of_gradient)))
    card = Explorable(summary, card_options(var, summary), title)
    if var.read and not of_gradient and whole_array(summary) is None:
        shape = summary.overview.layout.shape
        card.reading = Reading(cache(lambda: kept_tensor(var)), shape, summary)
    return card


def put_explorers(numbered: dict[Var, int], budget: int, chunks: Chunks) -> None:
    """In the given order, each tensor that the budget still has room for."""
    for of_gradient in (False, True):
        for var, number in numbered.items():
            summary = var.grad_summary if of_gradient else var.summary
            if budget < SMALLEST_EXPLORER or summary is None or not is_explorable(summary):
                continue
            card = explorable(var, of_gradient=of_gradient)
            if (size := max(SMALLEST_EXPLORER, card.stored_bytes)) <= budget:
                budget -= size
                request = {"kind": "tensor", "value": number, "gradient": of_gradient}
                chunks.put(request, card.stored(), size)
