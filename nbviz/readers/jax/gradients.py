"""Summarise the gradient of every value, by differentiating through the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from nbviz.program import Op, Program, Var
from nbviz.readers.jax.values import Interpreter, bind
from nbviz.tensors import summarize


def add_gradients(program: Program, inputs: Sequence[Var], arrays: Sequence[Any]) -> None:
    """The program's last result is the loss."""
    positions = [position for position, array in enumerate(arrays) if _is_inexact(array)]

    def loss(differentiated: list[Any]) -> Any:
        operands = list(arrays)
        for position, array in zip(positions, differentiated, strict=True):
            operands[position] = _tap(partial(_keep, inputs[position]), array)
        return jnp.sum(_Tapper().run(program.global_block(), operands)[-1])

    jax.grad(loss)([arrays[position] for position in positions])


class _Tapper(Interpreter):
    def apply(self, op: Op, equation: Any, operands: list[Any]) -> list[Any]:
        if equation.effects and not equation.outvars:
            return []  # It has printed once already.
        operands = [_tap(partial(_check, op), operand) for operand in operands]
        if op.type.startswith("custom_"):
            results = bind(equation, operands)  # Its gradient is not that of its body.
        else:
            results = super().apply(op, equation, operands)
        pairs = zip(op.output_vars, results, strict=True)
        return [_tap(partial(_keep, var), result) for var, result in pairs]


def _tap(observe: Callable[[Any], None], array: Any) -> Any:
    """The same array, whose gradient is shown to `observe` on its way back."""
    is_differentiated = isinstance(array, jax.core.Tracer) and _is_inexact(array)
    return _identity(observe, array) if is_differentiated else array


def _forward(observe: Callable[[Any], None], primal: Any) -> tuple[Any, None]:
    return primal.value, None


def _backward(observe: Callable[[Any], None], residual: None, gradient: Any) -> tuple[Any]:
    # A real zero in place of a symbolic one would turn an unused infinite slope into NaN.
    if isinstance(gradient, jax.custom_derivatives.SymbolicZero):
        return (None,)
    observe(gradient)
    return (gradient,)


_identity = jax.custom_vjp(lambda observe, array: array, nondiff_argnums=(0,))
_identity.defvjp(_forward, _backward, symbolic_zeros=True)


def _keep(var: Var, gradient: Any) -> None:
    var.grad_summary = summarize(gradient)


def _check(op: Op, sent: Any) -> None:
    received_nan = any(var.grad_summary and var.grad_summary.nan for var in op.output_vars)
    op.nan_in_backward |= not received_nan and bool(jnp.isnan(sent).any())


def _is_inexact(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact))
