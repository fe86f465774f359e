"""The distribution of a tensor's finite values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nbviz.tensors.source import Array
from nbviz.tensors.stats.outliers import without_fills

BINS = 32
_FRACTIONS = np.arange(1, BINS) / BINS


@dataclass(frozen=True, slots=True)
class Histogram:
    counts: tuple[int, ...]
    low: float
    high: float
    below: int
    """Outliers, left out of the bins so that the other values do not fall into a single one."""
    above: int
    sampled: bool


def make_histogram(sample: Array, low: float, high: float, count: int) -> Histogram:
    """From a sorted `sample` of `count` values whose exact extremes are `low` and `high`."""
    sampled = sample.size < count
    if sampled:  # The extremes are known, so they show even if the sample missed them.
        sample = np.concatenate(
            [np.array([low], sample.dtype), sample, np.array([high], sample.dtype)]
        )
    size, below = sample.size, 0
    rest = without_fills(sample)
    if sample.item(rest.start) < sample.item(rest.stop - 1):
        sample, below = sample[rest], rest.start
    if sample.size >= BINS:
        trim = 1 + sample.size // 1000
        start, stop = sample.item(trim), sample.item(-1 - trim)
        reach = 2 * (stop - start)
        if reach and start - sample.item(0) > reach:
            outliers = int(sample.searchsorted(start - reach))
            sample, below = sample[outliers:], below + outliers
        if reach and sample.item(-1) - stop > reach:
            sample = sample[: sample.searchsorted(stop + reach, "right")]
    low, high, above = sample.item(0), sample.item(-1), size - below - sample.size
    if isinstance(low, int) and isinstance(high, int):
        width = (high - low) // BINS + 1  # Each bin spans equally many integers.
        edges = np.array(range(low + width, high + 1, width), sample.dtype)
    else:
        edges = (low * _FRACTIONS[::-1] + high * _FRACTIONS).astype(sample.dtype)
        edges.sort()
    ends = [*sample.searchsorted(edges).tolist(), sample.size]
    counts = tuple(map(int.__sub__, ends, [0, *ends]))
    return Histogram(counts, low, high, below, above, sampled)
