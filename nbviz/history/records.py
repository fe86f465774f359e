"""What a run records. `docs/history-format.md` says how each is stored."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from nbviz.ir import Program

Floats = npt.NDArray[np.float64]
Steps = npt.NDArray[np.int64]

MODULE_METRICS = ("activation", "rms", "zeros")
WEIGHT_METRICS = ("weight", "gradient", "update")
NUMBER = "number"
"""The metric of what the user records."""

MISSING = -np.inf
"""Not recorded. NaN is a measurement, and this one gives way to any other in a maximum."""

Phase = Literal["weights", "forward", "loss", "backward"]
PHASES: tuple[Phase, ...] = ("weights", "forward", "loss", "backward")
"""Where a step was first seen to be bad, in the order of a step."""


def words(name: str) -> tuple[str, ...]:
    """The same for `a.b` and `a["b"]`."""
    return tuple(re.findall(r"\w+", name))


class Series(NamedTuple):
    name: str
    metric: str
    dtype: str = ""
    shards: int = 1
    """In how many parts the ranks hold a weight."""


class Part(NamedTuple):
    """A module with its class, or a weight with its shape. Together they tell models apart."""

    kind: str
    name: str
    description: str


@dataclass(frozen=True)
class Model:
    name: str
    framework: str
    parts: tuple[Part, ...]
    rank: int = 0
    world_size: int = 1


@dataclass
class Session:
    """One call of `watch`. A resumed run has several."""

    first_step: int
    every: int
    steps: int = 0
    skipped: int = 0


@dataclass
class Step:
    number: int
    time: float
    is_skipped: bool
    metrics: Floats
    """By the place of each series in the run's list."""
    numbers: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class BadStep:
    """The step at which a NaN or an infinity first appeared.

    Attributes:
        step: Its number.
        program: The full trace of its replay, from before the update. It is `None` if the step
            could not be replayed. One that was read from a file has statistics and no pictures.
        message: What happened and where, for people.
        name: The module or weight in which it began, or else where it was first seen.
        phase: `forward`, `loss` or `backward`; or `weights` if the step began with bad ones.
        is_reproduced: Whether the replay went bad too.
        rank: The process in which it happened.

    Example:
        >>> with nbviz.watch({"w": np.ones(2)}) as history:
        ...     history.record(gradients={"w": np.array([1, np.nan])})
        >>> history.first_bad.step, history.first_bad.name
        (0, 'w')
    """

    step: int
    program: Program | None
    message: str
    name: str
    phase: Phase
    is_reproduced: bool
    rank: int = 0
