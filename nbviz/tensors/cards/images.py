"""A batch of images, shown as images."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from nbviz import markup
from nbviz.formatting import format_index, format_number, format_shape
from nbviz.tensors.cards import colors
from nbviz.tensors.cards.heatmap import MAX_RINGS, circles, data_url, legend
from nbviz.tensors.errors import TensorError
from nbviz.tensors.layout import CHANNELS, Layout
from nbviz.tensors.source import Array, Box, Index, Remote, Values, read
from nbviz.tensors.stats.scan import Scan
from nbviz.tensors.stats.summary import PARTIAL_SIZE, Summary

_MAX_IMAGES = 16
_MAX_URL = 16_000
_GAP = 4


def image_axes(shape: Index) -> tuple[Index, Index, Index]:
    """The batch axes, the channel axis if there is one, and the row and column axes."""
    axes = tuple(range(len(shape)))
    if len(shape) < 2 or 0 in shape:
        raise TensorError(f"a tensor of shape {format_shape(shape)} holds no images")
    if len(shape) > 2 and shape[-1] in CHANNELS and shape[-3] not in CHANNELS[:2]:
        return axes[:-3], axes[-1:], axes[-3:-1]
    if len(shape) > 2 and shape[-3] in CHANNELS[: 2 if len(shape) == 3 else 3]:
        return axes[:-3], axes[-3:-2], axes[-2:]
    return axes[:-2], (), axes[-2:]


def images_html(values: Values, summary: Summary) -> str:
    batch, channel, (row, column) = image_axes(values.shape)
    shape, count = list(values.shape), 1
    for axis in reversed(batch):
        shape[axis] = min(shape[axis], _MAX_IMAGES // count)
        count *= shape[axis]
    corner = [0] * len(shape)
    if first_bad := summary.first_nan or summary.first_nonfinite:
        for axis in batch:
            page = first_bad[axis] - first_bad[axis] % shape[axis]
            corner[axis] = min(page, values.shape[axis] - shape[axis])
    across = count if count <= 4 else math.ceil(math.sqrt(count))
    side, longest = min(256, 448 // across), max(shape[row], shape[column])
    step = -(-longest // side)
    layout = Layout(tuple(shape), ((*batch, *channel), (row,), (column,)), (1, step, step))
    with np.errstate(all="ignore"):
        shown = _part(values, corner, layout.shape)
        cells = Scan(shown, layout, PARTIAL_SIZE if summary.partial else None).extremes
        low, high = _black_and_white(summary)
        levels = (cells.low * 0.5 + cells.high * 0.5 - low) / (high - low)
        levels = levels.reshape(count, -1, *layout.grid[1:]).transpose(0, 2, 3, 1)
        is_bad = np.asarray(~np.isfinite(levels).all(3))
        zoom = max(1, side // max(layout.grid[1:]))
        sheet = _sheet(_pixels(levels, is_bad), across, zoom)
    width, height = sheet.size
    url = data_url(sheet, "webp", lossless=True, method=0)
    while len(url) > _MAX_URL:
        url = data_url(sheet, "webp", quality=80, method=2)
        sheet = sheet.resize((max(1, sheet.width * 4 // 5), max(1, sheet.height * 4 // 5)))
    total = math.prod(values.shape[axis] for axis in batch)
    note = f"The first {count} of {total:,} images. " if count < total else ""
    if any(corner):
        note = f"{count} of {total:,} images, from {format_index(corner[: len(batch)])}. "
    note += f"Black is {format_number(low)} and white is {format_number(high)}."
    body = f"<image width='{width}' height='{height}' preserveAspectRatio='none' href='{url}'/>"
    key = ""
    if first_bad:
        body += _rings(is_bad, across, zoom)
        names = ["NaN"] * bool(summary.nan) + ["inf"] * bool(summary.posinf or summary.neginf)
        key = legend({colors.NAN: " or ".join(names)})
    picture = markup.svg_image(body, width, height, "images", markup.narrowing(None))
    return f'<div style="min-width:0">{picture}{markup.note(note)}{key}</div>'


def _part(values: Values, corner: list[int], shape: Index) -> Remote:
    def fetch(box: Box) -> Array:
        moved = zip(box, corner, strict=True)
        return read(values, tuple(slice(at + part.start, at + part.stop) for part, at in moved))

    return Remote(shape, fetch)


def _black_and_white(summary: Summary) -> tuple[float, float]:
    low, high = summary.min or 0, summary.max or 0
    if low >= 0 and high <= 1:
        return 0, 1
    if low >= 0 and high <= 255 and summary.dtype == "uint8":
        return 0, 255
    return (low, high) if low < high else (min(low, 0), max(high, 0))


def _pixels(levels: Array, is_bad: Array) -> Array:
    """From images × rows × columns × channels, between 0 and 1, to RGBA bytes."""
    pixels = np.full((*levels.shape[:3], 4), 255, np.uint8)
    pixels[..., : max(3, levels.shape[3])] = (levels.clip(0, 1) * 255).round()
    pixels[is_bad] = tuple(colors.PALETTE[colors.NAN])
    return pixels


def _sheet(pixels: Array, across: int, zoom: int) -> Image.Image:
    count, rows, columns, _ = pixels.shape
    width, height = columns * zoom, rows * zoom
    size = across * (width + _GAP) - _GAP, -(-count // across) * (height + _GAP) - _GAP
    sheet = Image.new("RGBA", size)
    for at, image in enumerate(pixels):
        tile = Image.fromarray(image).resize((width, height), Image.Resampling.NEAREST)
        sheet.paste(tile, _corner(at, across, width, height))
    return sheet


def _rings(is_bad: Array, across: int, zoom: int) -> str:
    """Around the bad pixels of each image that has few."""
    _, rows, columns = is_bad.shape
    rings = []
    for at, image in enumerate(is_bad):
        x, y = _corner(at, across, columns * zoom, rows * zoom)
        places = np.argwhere(image).tolist() if image.sum() <= MAX_RINGS else []
        rings += [(x + (c + 0.5) * zoom, y + (r + 0.5) * zoom, colors.NAN) for r, c in places]
    return circles(rings)


def _corner(at: int, across: int, width: int, height: int) -> tuple[int, int]:
    return at % across * (width + _GAP), at // across * (height + _GAP)
