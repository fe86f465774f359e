"""A batch of images, shown as images."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from nbviz.tensors import colors, markup
from nbviz.tensors.errors import TensorError
from nbviz.tensors.formatting import format_number, format_shape
from nbviz.tensors.heatmap import data_url
from nbviz.tensors.layout import Layout
from nbviz.tensors.scan import Scan
from nbviz.tensors.source import Array, Index, Values
from nbviz.tensors.summary import PARTIAL_SIZE, Summary

_CHANNELS = (1, 3, 4)
_MAX_IMAGES = 16
_MAX_URL = 16_000


def image_axes(shape: Index) -> tuple[Index, Index, Index]:
    """The batch axes, the channel axis if there is one, and the row and column axes."""
    axes = tuple(range(len(shape)))
    if len(shape) < 2 or 0 in shape:
        raise TensorError(f"a tensor of shape {format_shape(shape)} holds no images")
    if len(shape) > 2 and shape[-1] in _CHANNELS and shape[-3] not in _CHANNELS[:2]:
        return axes[:-3], axes[-1:], axes[-3:-1]
    if len(shape) > 2 and shape[-3] in _CHANNELS[: 2 if len(shape) == 3 else 3]:
        return axes[:-3], axes[-3:-2], axes[-2:]
    return axes[:-2], (), axes[-2:]


def images_html(values: Values, summary: Summary) -> str:
    batch, channel, (row, column) = image_axes(values.shape)
    shape, count = list(values.shape), 1
    for axis in reversed(batch):
        shape[axis] = min(shape[axis], _MAX_IMAGES // count)
        count *= shape[axis]
    across = count if count <= 4 else math.ceil(math.sqrt(count))
    side, longest = min(256, 448 // across), max(shape[row], shape[column])
    step = -(-longest // side)
    layout = Layout(tuple(shape), ((*batch, *channel), (row,), (column,)), (1, step, step))
    with np.errstate(all="ignore"):
        cells = Scan(values, layout, PARTIAL_SIZE if summary.partial else None).extremes
        low, high = _black_and_white(summary)
        levels = (cells.low * 0.5 + cells.high * 0.5 - low) / (high - low)
        sheet = _sheet(_pixels(levels.reshape(count, -1, *layout.grid[1:])), across, side)
    width, height = sheet.size
    url = data_url(sheet, "webp", lossless=True, method=0)
    while len(url) > _MAX_URL:
        url = data_url(sheet, "webp", quality=80, method=2)
        sheet = sheet.resize((max(1, sheet.width * 4 // 5), max(1, sheet.height * 4 // 5)))
    total = math.prod(values.shape[axis] for axis in batch)
    note = f"The first {count} of {total:,} images. " if count < total else ""
    note += f"Black is {format_number(low)} and white is {format_number(high)}."
    return (
        f'<div><img alt="images" width="{width}" height="{height}" src="{url}" '
        f'style="{markup.PICTURE}">{markup.note(note)}</div>'
    )


def _black_and_white(summary: Summary) -> tuple[float, float]:
    low, high = summary.min or 0, summary.max or 0
    if low >= 0 and high <= 1:
        return 0, 1
    if low >= 0 and high <= 255 and summary.dtype == "uint8":
        return 0, 255
    return (low, high) if low < high else (min(low, 0), max(high, 0))


def _pixels(levels: Array) -> Array:
    """From images × channels × rows × columns, between 0 and 1, to RGBA bytes."""
    levels = levels.transpose(0, 2, 3, 1)
    pixels = np.full((*levels.shape[:3], 4), 255, np.uint8)
    pixels[..., : max(3, levels.shape[3])] = (levels.clip(0, 1) * 255).round()
    pixels[~np.isfinite(levels).all(3)] = tuple(colors.PALETTE[colors.NAN])
    return pixels


def _sheet(pixels: Array, across: int, side: int) -> Image.Image:
    count, rows, columns, _ = pixels.shape
    zoom = max(1, side // max(rows, columns))
    width, height = columns * zoom, rows * zoom
    sheet = Image.new("RGBA", (across * (width + 4) - 4, -(-count // across) * (height + 4) - 4))
    for at, image in enumerate(pixels):
        tile = Image.fromarray(image).resize((width, height), Image.Resampling.NEAREST)
        sheet.paste(tile, (at % across * (width + 4), at // across * (height + 4)))
    return sheet
