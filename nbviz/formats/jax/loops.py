"""Find the iteration of a loop that is worth showing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from nbviz.formats.jax.compat import scan_counts


class Loop:
    start: list[Any]
    """What is carried into the first iteration."""
    body: Any

    def operands(self, iteration: int, carry: list[Any]) -> list[Any] | None:
        """What the body reads in that iteration, unless the loop has ended before."""
        raise NotImplementedError

    def first_to_hand_on_nan(self, on_step: Callable[[], None]) -> tuple[int, list[Any] | None]:
        """The iteration and its operands. Without a NaN, it is the last one."""
        step = jax.jit(core.jaxpr_as_fun(self.body))
        iteration, operands = 0, self.operands(0, self.start)
        while operands is not None and not _any_nan(results := step(*operands)):
            following = self.operands(iteration + 1, results[: len(self.start)])
            if following is None:
                break
            iteration, operands = iteration + 1, following
            on_step()
        return iteration, operands


class Scan(Loop):
    def __init__(self, params: dict[str, Any], operands: list[Any]) -> None:
        split, carried = scan_counts(params)
        self.shared, self.start = operands[:split], operands[split : split + carried]
        self.sequences = operands[split + carried :]
        self.positions = range(params["length"])[:: -1 if params["reverse"] else 1]
        self.body = params["jaxpr"]

    def operands(self, iteration: int, carry: list[Any]) -> list[Any] | None:
        if iteration >= len(self.positions):
            return None
        return [*self.shared, *carry, *(x[self.positions[iteration]] for x in self.sequences)]


class While(Loop):
    def __init__(self, params: dict[str, Any], operands: list[Any]) -> None:
        split, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        self.tested, self.shared, self.start = operands[:split], operands[split:end], operands[end:]
        self.condition = jax.jit(core.jaxpr_as_fun(params["cond_jaxpr"]))
        self.body = params["body_jaxpr"]

    def operands(self, iteration: int, carry: list[Any]) -> list[Any] | None:
        # Under `vmap` the condition has one element per example.
        goes_on = jnp.any(self.condition(*self.tested, *carry)[0])
        return [*self.shared, *carry] if goes_on else None


LOOPS: dict[str, Callable[[dict[str, Any], list[Any]], Loop]] = {"scan": Scan, "while": While}


def _any_nan(arrays: Sequence[Any]) -> bool:
    inexact = [array for array in arrays if jnp.issubdtype(array.dtype, jnp.inexact)]
    return any(jnp.isnan(array).any() for array in inexact)
