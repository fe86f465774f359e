"""What differs between JAX's releases, or has no public name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.experimental

Ref: Any = getattr(jax, "Ref", None) or jax.experimental.MutableArray  # Renamed in 0.7.2
new_ref: Any = getattr(jax, "new_ref", None) or jax.experimental.mutable_array


def is_ref(value: Any) -> bool:
    """Also true of a reference that is being differentiated."""
    return hasattr(getattr(value, "aval", None), "inner_aval")


def bind(equation: Any, operands: Sequence[Any]) -> list[Any]:
    """Evaluate one equation."""
    primitive = equation.primitive
    params = primitive.get_bind_params(equation.params)
    functions, params = params if isinstance(params, tuple) else ((), params)  # Before 0.9.2
    with equation.ctx.manager:
        result = primitive.bind(*functions, *operands, **params)
    return list(result) if primitive.multiple_results else [result]


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many are carried."""
    if "num_consts" in params:  # Before 0.11
        return params["num_consts"], params["num_carry"]
    constants, carried, _ = params["ft_in"].unpack()
    return len(constants), len(carried)


def primal(value: Any) -> Any:
    """The array that a value holds while it is being differentiated."""
    is_wrapped = isinstance(value, jax.core.Tracer) and not is_ref(value)
    return value.to_concrete_value() if is_wrapped else value


def is_compiled(function: Any) -> bool:
    """Whether this is a jitted function that has been called."""
    return hasattr(function, "_cache_size") and function._cache_size() > 0
