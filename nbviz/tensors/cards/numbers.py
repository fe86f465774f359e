"""A small tensor as a tinted table of its numbers."""

from __future__ import annotations

from itertools import product

import numpy as np

from nbviz import markup
from nbviz.formatting import digits_between, format_number, own_precision
from nbviz.tensors.cards import colors
from nbviz.tensors.cards.labelling import LONGEST_TICK, axis_title, facet_caption, tick
from nbviz.tensors.cards.options import Options
from nbviz.tensors.cards.painting import Painting
from nbviz.tensors.dtypes import Kind
from nbviz.tensors.layout import Layout, Triple
from nbviz.tensors.source import Array

_TINTS = [colors.css(color, 0.5) for color in range(len(colors.PALETTE))]
_RING = "padding:0 4px;border:1px solid;border-radius:6px"
_CHARACTER, _PADDING, _LABEL = 7.25, 11, 30
"""Widths in pixels."""


def fits_as_numbers(layout: Layout, kind: Kind | None, compact: bool) -> bool:
    facets, rows, columns = layout.sizes
    if layout.steps != (1, 1, 1):
        return False
    if facets == rows == 1:
        return columns <= (12 if compact else 32)
    if compact:
        return columns <= 4 and facets * rows <= 8
    widest = 16 if kind == "int" else 10
    return columns <= widest and rows <= 16 and facets * rows * columns <= 100


def number_table(
    items: Array,
    painting: Painting,
    layout: Layout,
    options: Options,
    compact: bool,
    peak: Triple | None,
) -> str:
    facets, rows, columns = layout.sizes
    ringed = peak and (peak[0] * rows + peak[1]) * columns + peak[2]
    cells, longest = _cells(items.transpose(layout.order).reshape(-1), painting, ringed)
    if labels := options.labels_of(layout.groups[2]):
        longest = max(longest, *(min(LONGEST_TICK + 1, len(str(label))) for label in labels))
    room = 240 if compact else 800
    if facets > 1:
        room -= round(_CHARACTER * len(facet_caption(options, layout, facets - 1)))
    across = max(1, int((room - _LABEL) // (longest * _CHARACTER + _PADDING)))
    if facets == rows == 1 and not labels:
        return _vector(cells, min(across, 4 if compact else 8))
    tables = []
    # Columns that have no room go on in another table.
    for facet, first in product(range(facets), range(0, columns, across)):
        shown = range(first, min(first + across, columns))
        space = "&nbsp;" * bool(labels)
        heads = (space + tick(options, layout.groups[2], at) + space for at in shown)
        parts = [markup.muted(label) for label in ("", *heads)]
        for row in range(rows):
            start = (facet * rows + row) * columns
            head = f"{tick(options, layout.groups[1], row)}&nbsp;" if facets * rows > 1 else ""
            parts += [markup.muted(head), *(cells[start + at] for at in shown)]
        if facets > 1:
            parts[0] = f"<b>{markup.user_text(f'[{facet_caption(options, layout, facet)}]')}</b>"
        tables.append(_grid(parts, len(shown) + 1))
    titles = zip(("facets", "rows", "columns"), layout.groups, strict=True)
    axes = " · ".join(
        f"{title}: {axis_title(group, options.names)}" for title, group in titles if group
    )
    body = markup.row(tables, 16, "flex-start") + markup.note(axes)
    return f'<div style="min-width:0;max-width:800px">{body}</div>'


def _vector(cells: list[str], across: int) -> str:
    if len(cells) <= across:
        return _grid(cells, len(cells))
    parts = []
    for start in range(0, len(cells), across):
        parts += [markup.muted(f"{start}:&nbsp;"), *cells[start : start + across]]
    return _grid(parts, across + 1)


def _cells(items: Array, painting: Painting, ringed: int | None) -> tuple[list[str], int]:
    """The cells, and the length of the longest number."""
    values = items.tolist()
    scale = painting.scales[0] if painting.scales else None
    digits = max(4, digits_between(scale.low, scale.high)) if scale else 4
    if all(
        isinstance(value, float) and value.is_integer() and abs(value) < 1e6 for value in values
    ):
        values = [int(value) for value in values]
    cells, longest = [], 2
    tints = painting.colors.reshape(-1).tolist()
    for item, value, tint in zip(np.asarray(items), values, tints, strict=True):
        if value is None:
            cells.append(markup.muted("--"))
            continue
        text = own_precision(item) if len(values) == 1 else format_number(value, digits)
        longest = max(longest, len(text))
        title = f' title="{own_precision(item)}"' if isinstance(value, float) else ""
        edge = _RING if len(cells) == ringed else "padding:1px 5px"
        style = f"{edge};background-color:{_TINTS[tint]}"
        cells.append(f'<span{title} style="{style}">{text}</span>')
    return cells, longest


def _grid(cells: list[str], columns: int) -> str:
    return markup.grid(cells, columns, "gap:1px;text-align:right")
