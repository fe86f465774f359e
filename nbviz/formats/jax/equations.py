"""What an equation may do besides computing its results."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nbviz.formats.jax.jaxpr import jaxprs_in

ALLOCATORS = frozenset({"empty", "empty2"})
"""Their results hold whatever was in that memory before."""


def allocates(equation: Any) -> bool:
    return any(inner.primitive.name in ALLOCATORS for inner in _within(equation))


def has_side_effects(equation: Any) -> bool:
    """JAX counts `pure_callback` as free of them, but it runs the user's Python all the same."""
    return any(inner.effects or "callback" in inner.primitive.name for inner in _within(equation))


def donates(equation: Any) -> bool:
    """Whether it may delete the buffer of an operand."""
    return any(
        any(inner.params.get("donated_invars", ()))
        or any("DONATE" in way.name for way in inner.params.get("copy_semantics", ()))
        for inner in _within(equation)
    )


def _within(equation: Any) -> Iterator[Any]:
    yield equation
    for value in equation.params.values():
        for jaxpr in jaxprs_in(value):
            for inner in jaxpr.eqns:
                yield from _within(inner)
