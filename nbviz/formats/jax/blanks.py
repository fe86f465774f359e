"""Which arrays hold uninitialised memory, or were computed from some."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from nbviz.formats.jax.equations import ALLOCATORS, has_side_effects
from nbviz.formats.jax.interpreter import evaluate


class Blanks:
    """The interpreter fills fresh memory with zeros. A twin is what it would be with ones."""

    def __init__(self) -> None:
        self._twins: dict[int, Any] = {}

    def __contains__(self, array: Any) -> bool:
        return id(array) in self._twins

    def update(self, equation: Any, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if equation.primitive.name in ALLOCATORS:
            twins = [jnp.ones_like(result) for result in results]
        elif any(operand in self for operand in operands) and not has_side_effects(equation):
            twins = evaluate(equation, [self._twins.get(id(x), x) for x in operands])
        else:
            return
        for result, twin in zip(results, twins, strict=True):
            if isinstance(result, jax.Array) and _differ(result, twin):
                self._twins[id(result)] = twin
                weakref.finalize(result, self._twins.pop, id(result), None)


def _differ(one: Any, other: Any) -> bool:
    are_nan = (one != one) & (other != other)
    return bool(((one != other) & ~are_nan).any())
