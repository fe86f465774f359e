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
from nbviz.tensors.cards import colors, labelling
from nbviz.tensors.cards.colors import Scale
from nbviz.tensors.cards.options import Options
from nbviz.tensors.cards.painting import Painting
from nbviz.tensors.layout import MAX_FACETS, Layout, Triple
from nbviz.tensors.source import Array

_PALETTE = b"".join(colors.PALETTE)
MAX_RINGS = 4
_GAP = 6
_LINE = 13


def heatmap(
    painting: Painting, layout: Layout, options: Options, compact: bool, peak: Triple | None
) -> str:
    """`peak` is the cell of the largest magnitude."""
    facets, rows, columns = layout.grid
    rooms = ((256, 192), (288, 256)) if compact else ((512, 256), (512, 320))
    room = rooms[facets > 1] if facets <= MAX_FACETS else (rooms[1][0], rooms[1][0])
    captions = _captions(painting, layout, options) if facets > 1 else [[]]
    longest = max((len(line) for caption in captions for line in caption), default=0)
    caption_width = round(labelling.CHARACTER * longest)
    across = min(_facets_across(layout, *room), max(1, room[0] // (caption_width + _GAP)))
    down = -(-facets // across)
    cell = _cell_size(layout, room[0] // across - (across > 1) * _GAP, room[1] // down)
    row_ticks, column_ticks = (labelling.ticks(options, layout, side) for side in (1, 2))
    left = labelling.tick_room(row_ticks)
    if compact and left + labelling.TICK_PITCH * len(column_ticks) > rooms[1][0]:
        column_ticks = []
    if left and compact and not column_ticks:
        cell = min(cell[0], (rooms[1][0] - left) / columns), cell[1]
    cell = (
        max(cell[0], labelling.TICK_PITCH * bool(column_ticks)),
        max(cell[1], labelling.TICK_PITCH * bool(row_ticks)),
    )
    width, height = round(columns * cell[0]), round(rows * cell[1])
    pitch_x = max(width, caption_width) + _GAP
    top = _LINE * max(map(len, captions)) + labelling.tick_room(column_ticks)
    pitch_y = top + height + _GAP
    corners = [(left + at % across * pitch_x, at // across * pitch_y + top) for at in range(facets)]

    body = _facets(painting.colors, corners, width, height)
    if facets > 1:
        texts = "".join(
            f"<text x='{x}' y='{y - top + 10 + _LINE * at}'>{labelling.svg_text(line)}</text>"
            for (x, y), caption in zip(corners, captions, strict=True)
            for at, line in enumerate(caption)
        )
        body += f"<g font-family='sans-serif' font-size='10' fill='#7d8696'>{texts}</g>"
    if row_ticks or column_ticks:
        body += labelling.ticks_svg(row_ticks, column_ticks, cell)
    body += _rings(painting.colors, corners, cell, peak)
    full_width, full_height = left + across * pitch_x - _GAP, down * pitch_y - _GAP
    # Beside labels of rows, a picture that lacks room keeps its height.
    style = markup.narrowing(full_height if facets == 1 else None)
    picture = markup.svg_image(body, full_width, full_height, "heat map", style)

    if facets == 1:
        side, below = _sides(layout, options, (full_width, full_height), (left, top))
    else:
        side, below = "", _facet_note(layout, options, full_width)
    bar = _color_bar(painting.scales[0], full_height) if len(painting.scales) == 1 else ""
    beside, under = ("", bar and _color_strip(painting.scales[0])) if compact else (bar, "")
    return (
        f'<div style="display:flex;column-gap:6px;max-width:100%">{side}'
        f'<div style="min-width:0">{picture}{below}{under}{legend(painting.legend)}</div>'
        f"{beside}</div>"
    )


def _sides(
    layout: Layout, options: Options, size: tuple[int, int], margins: tuple[int, int]
) -> tuple[str, str]:
    """The ends and the name of the rows and of the columns. Ticks in a margin replace the ends."""
    (width, height), (left, top) = size, margins
    rows, columns = (
        [
            "" if margin else labelling.tick(options, axes, 0),
            labelling.axis_title(axes, options.names),
            "" if margin else labelling.tick(options, axes, length - 1),
        ]
        for axes, length, margin in zip(layout.groups[1:], layout.sizes[1:], margins, strict=True)
    )
    below = markup.axis_labels(columns, width - left)
    side = _column_of(rows, height - top, "right") if layout.groups[1] else ""
    if top and side:
        side = f'<div style="margin-top:{top}px">{side}</div>'
    return side, f'<div style="margin-left:{left}px">{below}</div>' if left else below


def _facet_note(layout: Layout, options: Options, width: int) -> str:
    parts = [f"facets: {labelling.axis_title(layout.groups[0], options.names)}"]
    for title, axes, size in zip(
        ("rows", "columns"), layout.groups[1:], layout.sizes[1:], strict=True
    ):
        if size > 1:
            part = f"{title}: {labelling.axis_title(axes, options.names)}&nbsp;({size})"
            if options.labels_of(axes):
                part += " " + " … ".join(labelling.tick(options, axes, at) for at in (0, size - 1))
            parts.append(part)
    style = f"font-size:11px;max-width:{max(width, 240)}px;{markup.MUTED}"
    return f'<div style="{style}">{" · ".join(parts)}</div>'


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


def _captions(painting: Painting, layout: Layout, options: Options) -> list[list[str]]:
    captions = [
        [labelling.facet_caption(options, layout, facet)] for facet in range(layout.grid[0])
    ]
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


def _rings(
    painted: Array, corners: list[tuple[int, int]], cell: tuple[float, float], peak: Triple | None
) -> str:
    def middle(facet: int, row: int, column: int) -> tuple[float, float]:
        left, top = corners[facet]
        return left + (column + 0.5) * cell[0], top + (row + 0.5) * cell[1]

    rare = _rare_cells(painted) if min(cell) < 8 else []
    rings = circles([(*middle(*place), painted.item(place)) for place in rare])
    if peak is None:
        return rings
    x, y = middle(*peak)
    shape = f"<ellipse cx='{x:.1f}' cy='{y:.1f}' rx='{max(5, cell[0] * 0.6):.0f}'"
    shape += f" ry='{max(5, cell[1] * 0.6):.0f}' fill='none'"
    # Dark on light, to show on any colour and in either theme.
    strokes = ("stroke='#fff' stroke-width='3.5'", "stroke='#222' stroke-width='1.5'")
    return rings + "".join(f"{shape} {stroke}/>" for stroke in strokes)


def _rare_cells(painted: Array) -> list[Triple]:
    """The few that are unlike all others."""
    counts, flat = np.bincount(painted.reshape(-1)).tolist(), painted.tobytes()
    _, rows, columns = painted.shape
    rare = []
    for color, count in enumerate(counts):
        if not 0 < count <= MAX_RINGS:
            continue
        alike = counts[max(0, color - 6) : min(color + 7, colors.UNDER)]
        if color >= colors.UNDER or sum(alike) == count:
            at = -1
            for _ in range(count):
                at = flat.index(color, at + 1)
                rare.append((at // (rows * columns), at // columns % rows, at % columns))
    return rare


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
