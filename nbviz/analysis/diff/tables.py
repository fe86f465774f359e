"""The pairs of a diff as tables and as metrics."""

from __future__ import annotations

import math
from dataclasses import replace

from nbviz.analysis.diff.align import grouped
from nbviz.analysis.diff.gap import Gap, relative_and_cosine
from nbviz.analysis.diff.pair import Pair
from nbviz.runs.metric import Metric
from nbviz.table import Column, Table

_RELATIVE = Column("relative", "relative error", unit="share")
_MOVED = Column("relative", "moved by", unit="share")
_REST = [
    Column("cosine", format="{:.4f}".format),
    Column("sqnr", "SQNR", unit="dB"),
    Column("largest"),
]


def error_table(pairs: list[Pair], note: str) -> Table:
    columns = [Column("scope", "layer"), Column("op"), Column("added", unit="share"), _RELATIVE]
    rows = [_row(pair, op=pair.op) for pair in pairs]
    return Table(
        rows, columns + _REST, title="Errors", sort="added", note=note, links=_links(pairs)
    )


def weight_table(weights: list[Pair]) -> Table:
    rows = [_row(pair, weight=pair.name, where=pair.where) for pair in weights]
    columns = [Column("weight"), _MOVED, *_REST, Column("where")]
    return Table(rows, columns, title="Weights that moved", sort="relative", links=_links(weights))


def layer_table(layers: list[Pair]) -> Table:
    columns = [Column("scope", "layer"), _MOVED, *_REST]
    return Table(
        map(_row, layers), columns, title="Layers that moved", sort="relative", links=_links(layers)
    )


def by_layer(weights: list[Pair]) -> list[Pair]:
    """The weights that moved in each module as one, most first. The largest stands for them."""
    layers = []
    for members in grouped(weights, lambda pair: pair.scope or pair).values():
        columns = zip(*(pair.gap.norms for pair in members), strict=True)
        relative, cosine = relative_and_cosine(*(math.hypot(*column) for column in columns))
        sizes = [pair.largest for pair in members]
        largest = None if None in sizes else max(filter(None, sizes), default=0.0)
        main = max(members, key=lambda pair: pair.gap.norms[2])
        gap = Gap(relative, cosine, largest, main.where, main.by_element)
        layers.append(replace(main, gap=gap, added=relative, scope=main.scope or main.name))
    return sorted(layers, key=lambda pair: -pair.relative)


def metrics_of(pairs: list[Pair], weights: list[Pair]) -> list[Metric]:
    errors: dict[str, float] = {}
    added: dict[str, float] = {}
    for pair in pairs:
        if op := pair.drawn:
            errors[op.id] = max(errors.get(op.id, 0), pair.relative)
            added[op.id] = max(added.get(op.id, 0), pair.added)
    moved = {pair.shown: pair.relative for pair in weights}
    metrics = [
        Metric("error", "relative error", "share", "last", errors),
        Metric("added", "added error", "share", "max", added),
        Metric("moved", "weight movement", "share", "max", moved),
    ]
    return [metric for metric in metrics if metric.numbers]


def _row(pair: Pair, **names: str) -> dict[str, object]:
    measures = ("added", "relative", "cosine", "sqnr", "largest")
    return {"scope": pair.scope, **names, **{name: getattr(pair, name) for name in measures}}


def _links(pairs: list[Pair]) -> list[str | None]:
    return [pair.drawn.id if pair.drawn else None for pair in pairs]
