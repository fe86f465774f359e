"""From the readings of a step's calls to the metrics of each module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbviz.history.records import MISSING, Floats
from nbviz.watching.arrays import Reading


class Outputs(NamedTuple):
    """A module that ran several times, being shared or in accumulated batches, is pooled."""

    modules: dict[str, str]
    """The dtype of each, in the order in which they first returned."""
    metrics: Floats
    """For each module, a row of `MODULE_METRICS`."""
    has_nan: list[int]
    """Places among the readings, as `has_inf` are."""
    has_inf: list[int]
    may_overflow: list[int]
    """Those of float16 with −inf. In other types it is a mask, or the logarithm of a zero."""


def pooled(readings: Sequence[Reading], numbers: Floats) -> Outputs:
    low, high, norm, nonzero = numbers.reshape(-1, 4).T
    modules = {reading.name: reading.dtype for reading in readings}
    places = {name: place for place, name in enumerate(modules)}
    which = np.array([places[reading.name] for reading in readings], np.int64)
    sizes = np.bincount(which, [reading.size for reading in readings])
    largest = np.zeros(len(modules))
    with np.errstate(all="ignore"):
        np.maximum.at(largest, which, np.maximum(np.abs(low), np.abs(high)))
        rms = np.sqrt(np.bincount(which, np.square(norm)) / sizes)
        rms[(rms == np.inf) & (largest < np.inf)] = MISSING  # Only the squares overflowed.
        zeros = np.clip(1 - np.bincount(which, nonzero) / sizes, 0, 1)
    return Outputs(
        modules,
        np.stack([largest, rms, zeros], axis=1),
        np.flatnonzero(np.isnan(high) | np.isnan(norm)).tolist(),
        np.flatnonzero(high == np.inf).tolist(),
        [at for at in np.flatnonzero(low == -np.inf).tolist() if readings[at].dtype == "float16"],
    )
