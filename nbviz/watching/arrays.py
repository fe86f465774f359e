"""What a watcher needs of a framework's tensors. Only `read` waits for a device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

from nbviz.history.records import Floats

SAMPLE = 4096
"""At most this many elements of a weight tell the size of its update."""

Group = Sequence[Any]
"""Numbers that may still be on a device: one-element tensors, vectors and Python's own."""


class Weight(NamedTuple):
    name: str
    value: Any
    gradient: Any
    size: int
    shards: int = 1


class Reading(NamedTuple):
    """A module's output in one call."""

    name: str
    dtype: str
    size: int
    numbers: Group
    """The least, the greatest, the norm, and how many are not zero."""


class Arrays(Protocol):
    def norms(self, tensors: Sequence[Any]) -> Group: ...

    def samples(self, tensors: Sequence[Any]) -> Any:
        """A copy of every `stride`th element of each."""

    def distances(self, before: Any, after: Any) -> Group:
        """For each tensor, the norm of the change in its sample."""

    def scalar(self, value: Any) -> Any | None:
        """A copy, if it is one of this framework's tensors that has one element."""

    def read(self, numbers: Group) -> Floats:
        """In one transfer for each device."""

    def is_at_hand(self, numbers: Group) -> bool:
        """Whether reading them would wait for no device."""


@cache
def stride(size: int) -> int:
    """It shares no factor with any dimension, so a sample is not all from a few columns."""
    step = max(1, math.ceil(size / SAMPLE))
    while math.gcd(step, size) > 1 and size:
        step += 1
    return step


@cache
def sample_size(size: int) -> int:
    return math.ceil(size / stride(size))
