"""The picture of a whole tensor: facets, axes, colour bar and legend."""

from __future__ import annotations

import base64
import io
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from nbviz import markup
from nbviz.formatting import digits_between, format_number
from nbviz.tensors.cards import colors
from nbviz.tensors.cards.colors import Scale
from nbviz.tensors.cards.painting import Painting
from nbviz.tensors.layout import MAX_FACETS, Layout
from nbviz.tensors.source import Array, Index

_PALETTE = b"".join(colors.PALETTE)
MAX_RINGS = 4
_GAP = 6
_LINE = 13
_DIGIT = 6.8
"""Room for a character of a caption, in the widest of the usual fonts."""


def heatmap(painting: Painting, layout: Layout, names: Sequence[str] | None, compact: bool) -> str:
    facets, rows, columns = layout.grid
    rooms = ((256, 192), (288, 256)) if compact else ((512, 256), (512, 320))
    room = rooms[facets > 1] if facets <= MAX_FACETS else (rooms[1][0], rooms[1][0])
    captions = _captions(painting, layout) if facets > 1 else [[]]
    longest = max((len(line) for caption in captions for line in caption), default=0)
    caption_width = round(_DIGIT * longest)
    across = min(_facets_across(layout, *room), max(1, room[0] // (caption_width + _GAP)))
    down = -(-facets // across)
    cell = _cell_size(layout, room[0] // across - (across > 1) * _GAP, room[1] // down)
    width, height = round(columns * cell[0]), round(rows * cell[1])
    pitch_x = max(width, caption_width) + _GAP
    top = _LINE * max(map(len, captions))
    pitch_y = top + height + _GAP
    corners = [(at % across * pitch_x, at // across * pitch_y + top) for at in range(facets)]

    body = _facets(painting.colors, corners, width, height)
    if facets > 1:
        texts = "".join(
            f"<text x='{x}' y='{y - top + 10 + _LINE * at}'>{line}</text>"
            for (x, y), caption in zip(corners, captions, strict=True)
            for at, line in enumerate(caption)
        )
        body += f"<g font-family='sans-serif' font-size='10' fill='#7d8696'>{texts}</g>"
    if min(cell) < 8:
        body += _rings(painting.colors, corners, cell)
    full_width, full_height = across * pitch_x - _GAP, down * pitch_y - _GAP
    # Beside labels of rows, a picture that lacks room keeps its height.
    style = markup.narrowing(full_height if facets == 1 else None)
    picture = markup.svg_image(body, full_width, full_height, "heat map", style)

    facet_name, row_name, column_name = (axis_title(group, names) for group in layout.groups)
    side = ""
    if facets == 1:
        below = markup.axis_labels(["0", column_name, str(layout.sizes[2] - 1)], width)
        if layout.groups[1]:
            side = _column_of(["0", row_name, str(layout.sizes[1] - 1)], height, "right")
    else:
        parts = [f"facets: {facet_name}"]
        for title, name, size in zip(
            ("rows", "columns"), (row_name, column_name), layout.sizes[1:], strict=True
        ):
            if size > 1:
                parts.append(f"{title}: {name}&nbsp;({size})")
        style = f"font-size:11px;max-width:{max(full_width, 240)}px;{markup.MUTED}"
        below = f'<div style="{style}">{" · ".join(parts)}</div>'
    bar = _color_bar(painting.scales[0], full_height) if len(painting.scales) == 1 else ""
    beside, under = ("", bar and _color_strip(painting.scales[0])) if compact else (bar, "")
    return (
        f'<div style="display:flex;column-gap:6px;max-width:100%">{side}'
        f'<div style="min-width:0">{picture}{below}{under}{legend(painting.legend)}</div>'
        f"{beside}</div>"
    )


def axis_title(axes: Index, names: Sequence[str] | None) -> str:
    if names is not None:
        return markup.user_text(", ".join(names[axis] for axis in axes))
    return f"{'axis' if len(axes) == 1 else 'axes'}&nbsp;{','.join(map(str, axes))}"


@lru_cache(maxsize=1024)
def facet_label(layout: Layout, facet: int) -> str:
    """The place of a facet of the picture, or the range of places that it pools."""
    step = layout.steps[0]
    first, last = facet * step, min((facet + 1) * step, layout.sizes[0]) - 1
    spans = list(zip(layout.facet_index(first), layout.facet_index(last), strict=True))
    while len(spans) > 1 and spans[-1] == (0, layout.shape[layout.groups[0][len(spans) - 1]] - 1):
        spans.pop()  # As in an index, last axes that are taken whole are left out.
    return ",".join(str(low) if low == high else f"{low}–{high}" for low, high in spans)


def legend(names: dict[int, str]) -> str:
    chips = [
        f'<span><span style="display:inline-block;width:9px;height:9px;border:{markup.BORDER};'
        f'background-color:{colors.css(color)}"></span>&nbsp;{name}</span>'
        for color, name in names.items()
    ]
    return (
        f'<div style="font-size:11px;max-width:300px">{markup.row(chips, 8)}</div>' if chips else ""
    )


def data_url(image: Image.Image, format: str, **options: int) -> str:
    file = io.BytesIO()
    image.save(file, format, **options)
    return f"data:image/{format};base64,{base64.b64encode(file.getbuffer()).decode()}"


@lru_cache(maxsize=256)
def _facets_across(layout: Layout, width: int, height: int) -> int:
    """As many as the last facet axis has, or else the number that makes the facets largest."""
    facets, rows, columns = layout.grid
    axes = layout.groups[0]
    if layout.steps[0] == 1 and len(axes) > 1 and 3 <= layout.shape[axes[-1]] <= 5:
        return layout.shape[axes[-1]]
    return max(
        range(1, min(facets, 4 if facets <= MAX_FACETS else 8) + 1),
        key=lambda across: min(width / across / columns, height / -(-facets // across) / rows),
    )


def _cell_size(layout: Layout, width: int, height: int) -> tuple[float, float]:
    """Whole pixels where there is room, and square unless that leaves a sliver."""
    _, rows, columns = layout.grid
    fits = (width / columns, height / rows)
    across, down = (min(24, fit if fit < 2 else int(fit)) for fit in fits)
    side = min(across, down, 16)
    return min(across, max(side, 64 // columns)), min(down, max(side, 64 // rows))


def _captions(painting: Painting, layout: Layout) -> list[list[str]]:
    captions = [[facet_label(layout, facet)] for facet in range(layout.grid[0])]
    if len(painting.scales) > 1:
        for caption, scale in zip(captions, painting.scales, strict=True):
            low, high = _ends(scale)
            ends = [f"±{high}"] if scale.low == -scale.high else [f"{low}…", high]
            ends = ends if scale.reach else ["0"]
            caption += ends if len(low + high) > 12 else ["".join(ends)]
    return captions


def _facets(painted: Array, corners: list[tuple[int, int]], width: int, height: int) -> str:
    """One PNG with a pixel for each cell, and a window on it for each facet."""
    facets, rows, columns = painted.shape
    image = Image.frombytes("P", (columns, facets * rows), painted.tobytes())
    image.putpalette(_PALETTE[: 4 * (painted.item(painted.argmax()) + 1)], "RGBA")
    png = data_url(image, "png", compress_level=1, compress_type=zlib.Z_RLE)
    windows = "".join(
        f"<svg x='{x}' y='{y}' width='{width}' height='{height}' preserveAspectRatio='none' "
        f"viewBox='0 {at * rows} {columns} {rows}'><use href='#i'/></svg>"
        for at, (x, y) in enumerate(corners)
    )
    return (
        f"<defs><image id='i' width='{columns}' height='{facets * rows}' "
        f"style='image-rendering:pixelated' href='{png}'/></defs>{windows}"
    )


def _rings(painted: Array, corners: list[tuple[int, int]], cell: tuple[float, float]) -> str:
    """Circles around the few cells that are unlike all others, and too small to catch the eye."""
    counts, flat = np.bincount(painted.reshape(-1)).tolist(), painted.tobytes()
    _, rows, columns = painted.shape
    rings = []
    for color, count in enumerate(counts):
        if not 0 < count <= MAX_RINGS:
            continue
        alike = counts[max(0, color - 6) : min(color + 7, colors.UNDER)]
        if color >= colors.UNDER or sum(alike) == count:
            at = -1
            for _ in range(count):
                at = flat.index(color, at + 1)
                facet, row, column = at // (rows * columns), at // columns % rows, at % columns
                x = corners[facet][0] + (column + 0.5) * cell[0]
                y = corners[facet][1] + (row + 0.5) * cell[1]
                rings.append((x, y, color))
    return circles(rings)


def circles(rings: Sequence[tuple[float, float, int]]) -> str:
    """A ring at each place, in its colour."""
    drawn = "".join(
        f"<circle cx='{x:.1f}' cy='{y:.1f}' r='7' stroke='#{colors.PALETTE[color][:3].hex()}'/>"
        for x, y, color in rings
    )
    return drawn and f"<g fill='none' stroke-width='2.5'>{drawn}</g>"


def _ends(scale: Scale) -> tuple[str, str]:
    digits = digits_between(scale.low, scale.high)
    return format_number(scale.low, digits), format_number(scale.high, digits)


def _gradient(scale: Scale, direction: str) -> str:
    stops = [scale.first, scale.last]
    shares = [0, 100]
    if scale.first < colors.ZERO < scale.last:
        stops.insert(1, colors.ZERO)
        shares.insert(1, 100 * (colors.ZERO - scale.first) // (scale.last - scale.first))
    listed = ",".join(
        f"{colors.css(stop)} {share}%" for stop, share in zip(stops, shares, strict=True)
    )
    return f"background:linear-gradient(to {direction},{listed})"


def _color_bar(scale: Scale, height: int) -> str:
    height = max(height, 48)
    low, high = _ends(scale)
    labels = [high, "0", low] if scale.low == -scale.high != 0 else [high, low]
    bar = f'<div style="min-width:8px;height:{height}px;{_gradient(scale, "top")}"></div>'
    return bar + _column_of(labels, height, "left")


def _color_strip(scale: Scale) -> str:
    low, high = _ends(scale)
    bar = f'<span style="display:inline-block;width:80px;height:7px;{_gradient(scale, "right")}">'
    return f'<div style="font-size:11px">{low} {bar}</span> {high}</div>'


def _column_of(labels: list[str], height: int, align: str) -> str:
    style = (
        f"display:flex;flex-direction:column;justify-content:space-between;height:{height}px;"
        f"font-size:11px;line-height:1;text-align:{align};{markup.MUTED}"
    )
    return f'<div style="{style}">{"".join(f"<span>{label}</span>" for label in labels)}</div>'
