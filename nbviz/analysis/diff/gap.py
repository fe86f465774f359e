"""How far apart two tensors are, however that was measured."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbviz.formatting import digits_between
from nbviz.tensors import format_number
from nbviz.tensors.source import Array, Index

_MOST_NAMED = 3
_MOST_OF_IT = 0.9


@dataclass(frozen=True)
class Gap:
    relative: float = 0.0
    """The norm of the difference over the norm of the first tensor."""
    cosine: float = 1.0
    largest: float | None = 0.0
    where: str = ""
    by_element: bool = True
    excess: str | None = None
    """How the tensors pass the tolerance, for people. `None` if they do not."""
    is_doubtful: bool = False
    """Whether some elements may pass the tolerance, though the sketches cannot show it."""
    norms: tuple[float, ...] = (0.0, 0.0, 0.0)
    """Of the first tensor, of the second, and of their difference."""
    peak: float = 0.0
    """The largest difference, or as much of it as the sketches show."""


def relative_and_cosine(before: float, after: float, difference: float) -> tuple[float, float]:
    """From the norms of two tensors and of their difference."""
    if not difference:
        return 0.0, 1.0
    if not math.isfinite(difference) or not before:
        return math.inf, 0.0
    if not after:
        return 1.0, 0.0
    apart = abs(before - after)
    cosine = 1 - (difference - apart) / before * ((difference + apart) / after) / 2
    return difference / before, min(1.0, max(-1.0, cosine))


def norm(values: Array) -> float:
    """Safe from overflow and underflow."""
    largest = float(np.abs(values).max())
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < math.inf else largest


def place(shape: Index, squares: Sequence[Array]) -> str:
    """Such as `[17, :]`, from the squared differences that are summed onto each long axis."""
    long = iter(squares)
    parts = [":" if dim == 1 else _few(next(long)) for dim in shape]
    return f"[{', '.join(parts)}]" if set(parts) - {":"} else ""


def _few(squares: Array) -> str:
    top = np.argsort(-squares)[: min(_MOST_NAMED, squares.size // 4)]
    enough = np.flatnonzero(np.cumsum(squares[top]) > _MOST_OF_IT * squares.sum())
    if not enough.size:
        return ":"
    return str(sorted(top[: enough[0] + 1].tolist()) if enough[0] else top[0])


def became(before: complex, after: complex) -> str:
    digits = digits_between(*sorted((before.real, after.real)))
    return f"{format_number(before, digits)} → {format_number(after, digits)}"


def beyond(rtol: float, atol: float) -> str:
    return f"beyond rtol {rtol:g} and atol {atol:.2g}"


def percent(share: float) -> str:
    if share == math.inf:
        return "∞"
    return f"{share:.1e}" if 0 < share < 1e-4 else f"{float(f'{100 * share:.2g}'):,g}%"
