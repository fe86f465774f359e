"""The first place at which two runs stop agreeing."""

from __future__ import annotations

import math
from dataclasses import dataclass

from nbviz.analysis.diff.gap import percent
from nbviz.analysis.diff.pair import Pair
from nbviz.ir import Op, Var


@dataclass(frozen=True, repr=False)
class Divergence:
    """The first value that differs between two runs.

    Attributes:
        op: The op of `after` that made the value, or the first that reads it if it is an input.
            If `after` left a step out, it is that op of `before`.
        scope: The module that holds the fault, dotted, as in `before`.
        stretch: The ops of `before` since the last values that agree. The fault is in one of them.
        before: The value in the first run, as `after` is in the second.
        pair: The two, with their `relative` error and their `difference()`.
        by_element: Whether their elements were compared, and not only their sketches.
        message: The place, the size of the difference, its worst element and the tolerance.

    Example:
        >>> x = torch.tensor([-1.0, 2.0])
        >>> found = nbviz.diff(torch.nn.ReLU(), torch.nn.ELU(), x).first_divergence()
        >>> found.op.type, found.pair.where
        ('elu', '[0]')
    """

    op: Op
    scope: str
    stretch: list[Op]
    pair: Pair
    where: str
    difference: str
    """How the values differ. Unlike the other texts, it quotes values."""
    method: str

    @property
    def before(self) -> Var:
        return self.pair.before

    @property
    def after(self) -> Var:
        return self.pair.after

    @property
    def by_element(self) -> bool:
        return self.pair.by_element

    @property
    def message(self) -> str:
        relative = self.pair.relative
        size = f", by {percent(relative)}" if 0 < relative < math.inf else ""
        return f"{self.where}{size}: {self.difference}. {self.method}"

    def __repr__(self) -> str:
        return self.message
