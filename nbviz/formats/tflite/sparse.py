"""Sparse weights, whose axes and blocks are each dense or compressed."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.formats.files.stored import FileError
from nbviz.formats.tflite.records import Sparsity

MOST_ELEMENTS = 2**24
MOST_GROWTH = 1000
"""A tensor is made dense up to `MOST_ELEMENTS`, or up to this many times its entries."""
_MISFIT = "its sparse indices do not fit its shape"


def entries(sparsity: Sparsity) -> int:
    count = 1
    for level in sparsity.levels:
        count = count * level.size if level.indices is None else level.indices.size
    return count


def index_bytes(sparsity: Sparsity) -> int:
    vectors = (vector for level in sparsity.levels for vector in (level.segments, level.indices))
    return sum(vector.nbytes for vector in vectors if vector is not None)


def reader(
    values: Callable[[], NDArray[Any]], sparsity: Sparsity, shape: tuple[int, ...]
) -> Callable[[], NDArray[Any]]:
    if math.prod(shape) > max(MOST_ELEMENTS, MOST_GROWTH * entries(sparsity)):
        raise FileError("it is too large to be made dense")
    return partial(_dense, values, sparsity, shape)


def _dense(
    values: Callable[[], NDArray[Any]], sparsity: Sparsity, shape: tuple[int, ...]
) -> NDArray[Any]:
    order, block_map, levels = sparsity
    rank = len(shape)
    is_sound = sorted(order) == list(range(rank + len(block_map))) and len(order) == len(levels)
    if not (rank and is_sound and set(block_map) <= set(range(rank))):
        raise FileError(_MISFIT)
    by_axis = dict(zip(order, _coordinates(sparsity, math.prod(shape)), strict=True))
    for block, axis in enumerate(block_map, rank):
        by_axis[axis] = by_axis[axis] * levels[order.index(block)].size + by_axis[block]
    if any(((by_axis[axis] < 0) | (by_axis[axis] >= shape[axis])).any() for axis in range(rank)):
        raise FileError(_MISFIT)
    stored = values()
    dense = np.zeros(shape, stored.dtype)
    dense[tuple(by_axis[axis] for axis in range(rank))] = stored
    return dense


def _coordinates(sparsity: Sparsity, most: int) -> list[NDArray[Any]]:
    """For each level, the coordinate of each stored value."""
    found: list[NDArray[Any]] = []
    count = 1
    for size, segments, indices in sparsity.levels:
        repeats: Any
        if indices is None:
            if not (0 < size <= most and count * size <= most):
                raise FileError(_MISFIT)
            repeats, own = size, np.tile(np.arange(size), count)
        else:
            if segments is None or segments.size != count + 1:
                raise FileError(_MISFIT)
            repeats, own = np.diff(segments.astype(np.int64)), indices.astype(np.int64)
            if (repeats < 0).any() or repeats.sum() != own.size:
                raise FileError(_MISFIT)
        found = [*(np.repeat(outer, repeats) for outer in found), own]
        count = own.size
    return found
