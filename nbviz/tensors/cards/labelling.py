"""The names and labels of axes, in a card's picture."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from html import escape

from nbviz import markup
from nbviz.formatting import shortened
from nbviz.tensors.cards.options import Options, label_text
from nbviz.tensors.layout import Layout
from nbviz.tensors.source import Index

MOST_TICKS = 40
TICK_PITCH = 13
"""Pixels for a row or a column that has its label beside it."""
CHARACTER = 6.8
"""Room for a character of a caption, in the widest of the usual fonts."""
LONGEST_TICK = 14


def axis_title(axes: Index, names: Sequence[str] | None) -> str:
    if names is not None and any(names[axis] for axis in axes):
        return markup.user_text(", ".join(names[axis] or f"axis {axis}" for axis in axes))
    return f"{'axis' if len(axes) == 1 else 'axes'}&nbsp;{','.join(map(str, axes))}"


def tick(options: Options, axes: Index, at: int) -> str:
    """The label of a place, or else its number, as HTML."""
    labels = options.labels_of(axes)
    return str(at) if labels is None else markup.user_text(_short(labels[at]))


def ticks(options: Options, layout: Layout, side: int) -> list[str]:
    """The labels of all rows (1) or columns (2), if a single picture has room for them."""
    labels = options.labels_of(layout.groups[side])
    fits = layout.grid[0] == 1 and layout.steps[side] == 1 and layout.sizes[side] <= MOST_TICKS
    return [_short(label) for label in labels] if labels and fits else []


def tick_room(texts: list[str]) -> int:
    # A character of Chinese or Japanese is as wide as two letters.
    widths = (sum(1 + (char >= "\u2e80") for char in text) for text in texts)
    return round(CHARACTER * max(widths)) + 5 if texts else 0


def ticks_svg(rows: list[str], columns: list[str], cell: tuple[float, float]) -> str:
    """Left of and above a picture that starts where their room ends."""
    left, top = tick_room(rows), tick_room(columns)
    texts = [
        f"<text text-anchor='end' x='{left - 4}' y='{top + (at + 0.5) * cell[1] + 4:.0f}'>"
        f"{svg_text(text)}</text>"
        for at, text in enumerate(rows)
    ] + [
        f"<text transform='rotate(-90)' x='{4 - top}' y='{left + (at + 0.5) * cell[0] + 4:.0f}'>"
        f"{svg_text(text)}</text>"
        for at, text in enumerate(columns)
    ]
    return f"<g font-family='sans-serif' font-size='11' fill='#7d8696'>{''.join(texts)}</g>"


def svg_text(text: str) -> str:
    """For an SVG picture in a data URL in an attribute."""
    return escape(text).replace("%", "%25").replace("&", "%26")


def facet_caption(options: Options, layout: Layout, facet: int) -> str:
    axes = layout.groups[0]
    if layout.steps[0] > 1 or not any(axis in options.labels for axis in axes):
        return facet_label(layout, facet)
    places = zip(axes, layout.facet_index(facet), strict=True)
    return ",".join(
        _short(options.labels[axis][at]) if axis in options.labels else str(at)
        for axis, at in places
    )


@lru_cache(maxsize=1024)
def facet_label(layout: Layout, facet: int) -> str:
    """The place of a facet of the picture, or the range of places that it pools."""
    step = layout.steps[0]
    first, last = facet * step, min((facet + 1) * step, layout.sizes[0]) - 1
    spans = list(zip(layout.facet_index(first), layout.facet_index(last), strict=True))
    while len(spans) > 1 and spans[-1] == (0, layout.shape[layout.groups[0][len(spans) - 1]] - 1):
        spans.pop()  # As in an index, last axes that are taken whole are left out.
    return ",".join(str(low) if low == high else f"{low}–{high}" for low, high in spans)


def _short(label: object) -> str:
    return shortened(label_text(label), LONGEST_TICK)
