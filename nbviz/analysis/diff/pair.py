"""One value or weight as both programs have it, and the tables of them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from nbviz.analysis.diff.arrays import Axes, aligned, elements
from nbviz.analysis.diff.gap import Gap, percent
from nbviz.ir import Op, Var
from nbviz.tensors.source import Array, read
from nbviz.tensors.stats.sketch import numbers


@dataclass(frozen=True, repr=False, eq=False)
class Pair:
    """A value or a weight in both programs, dequantised, and how far apart the two are.

    Example:
        >>> [pair] = nbviz.diff(torch.nn.ReLU(), torch.nn.Identity(), -torch.ones(2)).pairs
        >>> pair.difference().tolist()
        [-1.0, -1.0]
    """

    before: Var
    after: Var
    axes: Axes
    gap: Gap
    name: str
    scope: str
    """The module that made the value or uses the weight, dotted, as in `before`."""
    drawn: Op | None
    """That op, in the diff's `merged` program."""
    shown: Var
    """The value, in the diff's `merged` program."""
    added: float = 0.0
    """The part of `relative` that arose here, and was not inherited. An estimate."""
    is_layer: bool = False
    op: str = ""
    """The op of `before` that made the value, with those that `after` has fused it to."""

    @property
    def relative(self) -> float:
        """The norm of the difference over the norm of the value before."""
        return self.gap.relative

    @property
    def cosine(self) -> float:
        return self.gap.cosine

    @property
    def sqnr(self) -> float:
        """The ratio of signal to noise, in decibels."""
        return -20 * math.log10(self.relative) if self.relative else math.inf

    @property
    def largest(self) -> float | None:
        """The largest absolute difference, if the elements were compared."""
        return self.gap.largest

    @property
    def where(self) -> str:
        """The worst element, or the rows or channels that hold most of the difference."""
        return self.gap.where

    @property
    def by_element(self) -> bool:
        return self.gap.by_element

    def difference(self) -> Array | None:
        """`after − before` in the shape of `before`, if the elements of both were kept."""
        old, new = elements(self.before), elements(self.after)
        if old is None or new is None or math.prod(old.shape) != math.prod(new.shape):
            return None
        whole = tuple(slice(0, dim) for dim in old.shape)
        first, second = (numbers(read(v, whole)) for v in (old, aligned(new, self.axes, old.shape)))
        with np.errstate(all="ignore"):
            gap = np.subtract(second, first, dtype=np.result_type(first, second, np.float32))
        return np.where(first == second, 0, gap).reshape(old.shape)

    def __repr__(self) -> str:
        return f"<Pair {self.name}: {percent(self.relative)} apart>"
