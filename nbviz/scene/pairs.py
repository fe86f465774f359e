"""A value as both sides of a diff have it: two cards on one scale, and their difference."""

from __future__ import annotations

import numpy as np

from nbviz.analysis.diff import Pair
from nbviz.formatting import format_number, format_shape
from nbviz.ir import Var
from nbviz.scene.chunks import Chunks
from nbviz.scene.scene import Scene
from nbviz.scene.tables import Json, stated
from nbviz.tensors import Summary, card_html, summarize
from nbviz.tensors.cards.colors import ScaleOption, fit_scale
from nbviz.units import format_amount

SMALLEST_CARDS = 15_000
"""Smaller cards take this much of the budget, since they take as long to make."""
MOST_ELEMENTS = 100_000_000
"""Differences are made ahead up to this total; the kernel makes more on demand."""


def describe_pairs(scene: Scene) -> list[Json]:
    weights = set(scene.diff.weights if scene.diff is not None else ())
    return [
        {"op": pair.drawn, "name": pair.name, "figures": _figures(pair, pair in weights)}
        | stated(isWeight=pair in weights, isEqual=not pair.relative)
        for pair in scene.pairs
    ]


def put_pairs(scene: Scene, card_budget: int, chunks: Chunks) -> int:
    """Make ahead the cards of the divergence, and of what differs most. Returns their bytes."""
    first = scene.diff.divergence if scene.diff is not None else None

    def urgency(numbered: tuple[int, Pair]) -> tuple[bool, float, float]:
        _, pair = numbered
        return pair.drawn is first, pair.added, pair.relative

    used, elements = 0, MOST_ELEMENTS
    for at, pair in sorted(enumerate(scene.pairs), key=urgency, reverse=True):
        if used >= card_budget or not pair.relative:
            break
        if (pair.before.size or 0) <= elements:
            elements -= pair.before.size or 0
            cards = pair_cards(pair)
            size = sum(len(card) for _, _, card in cards)
            used += max(SMALLEST_CARDS, size)
            chunks.put({"kind": "pair", "pair": at}, cards, size)
    return used


def pair_cards(pair: Pair) -> list[tuple[str, str, str]]:
    """The title, type and card of the difference, if the elements were kept, and of each side."""
    sides = {"before": pair.before, "after": pair.after}
    scale = _common_scale([var.summary for var in sides.values()])
    cards = [
        (title, _type(var), card_html(var.summary, compact=True, scale=scale))
        for title, var in sides.items()
        if var.summary
    ]
    if (difference := pair.difference()) is not None:
        # The outliers are what matters here, and the rest may be rounding.
        card = card_html(summarize(difference), compact=True, scale="full")
        cards.insert(0, ("after − before", "", card))
    return cards


def _figures(pair: Pair, is_weight: bool) -> list[tuple[str, str]]:
    about = "" if pair.by_element else "≈ "
    figures = {"moved by" if is_weight else "error": about + format_amount(pair.relative, "share")}
    if not pair.relative:
        return [*figures.items()]
    if not is_weight:
        figures["added here"] = "≈ " + format_amount(pair.added, "share")
    figures["cosine"] = f"{about}{pair.cosine:.4f}"
    figures["SQNR"] = about + format_amount(pair.sqnr, "dB")
    if pair.largest is not None:
        figures["largest difference"] = format_number(pair.largest)
    if pair.where:
        figures["mostly at" if is_weight else "at"] = pair.where
    return [*figures.items()]


def _common_scale(summaries: list[Summary | None]) -> ScaleOption:
    overviews = [summary.overview for summary in summaries if summary and summary.overview]
    if not overviews:
        return "auto"
    scale = fit_scale(np.concatenate([each.cells.ravel() for each in overviews], dtype=np.float64))
    return (scale.low, scale.high) if scale.low < scale.high else "auto"


def _type(var: Var) -> str:
    return f"{var.dtype} {format_shape(var.shape)}"
