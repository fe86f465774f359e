"""Which op saved a tensor for its backward pass."""

from __future__ import annotations

from bisect import bisect_right

import torch

from nbviz.ir import Op


class Savers:
    """Autograd numbers its nodes as they are made, so each op has a range of those numbers."""

    def __init__(self) -> None:
        self._ends: list[int] = []
        self._ops: list[tuple[int, Op]] = []

    @staticmethod
    def mark() -> int:
        """Call this before an op runs, and give the result to `add`."""
        return int(torch.autograd._get_sequence_nr())

    def add(self, op: Op, start: int) -> None:
        if (end := self.mark()) > start:
            self._ends.append(end)
            self._ops.append((start, op))

    def current(self) -> Op | None:
        """The op whose backward pass is running."""
        if (node := torch._C._current_autograd_node()) is None:
            return None
        position = bisect_right(self._ends, node._sequence_nr())
        if position == len(self._ops):
            return None
        start, op = self._ops[position]
        return op if start <= node._sequence_nr() else None
