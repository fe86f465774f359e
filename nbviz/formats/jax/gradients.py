"""Summarise every value and its gradient, by differentiating through the interpreter.

There is one forward pass, so a side effect happens as often as under `jax.grad`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from nbviz.formats.jax.compat import is_ref, primal
from nbviz.formats.jax.equations import has_side_effects
from nbviz.formats.jax.interpreter import Interpreter, constants_with_own_refs, evaluate
from nbviz.formats.jax.values import Recorder
from nbviz.ir import Block, Op, Var
from nbviz.runs.run import Run

_CUSTOM_RULES = ("custom_jvp_call", "custom_vjp_call")
"""Their gradient is not that of their body."""


def run_forward(
    recorder: Recorder, block: Block, inputs: Sequence[Var], arrays: Sequence[Any]
) -> Callable[[], object]:
    """The block's last result is the loss. Returns the backward pass."""
    constants = constants_with_own_refs(block)

    def loss(differentiated: dict[int, Any]) -> Any:
        operands = list(arrays)
        for position, array in differentiated.items():
            operands[position] = _tap(
                partial(recorder.measured.observe_gradient, inputs[position]), array
            )
        return jnp.sum(_Tapper(recorder).run(block, operands, constants)[-1])

    floats = {at: x for at, x in enumerate(arrays) if _is_inexact(x)}
    value, backward = jax.vjp(
        loss, {at: floats[at] for at in floats if inputs[at].role != "buffer"}
    )
    return partial(backward, jnp.ones_like(value))


class _Tapper(Interpreter):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def apply(self, op: Op, equation: Any, operands: list[Any]) -> list[Any]:
        run = self._recorder.measured
        self._recorder.begin(op, equation)
        values = [primal(operand) for operand in operands]
        operands = [_tap(partial(_check, run, op), operand) for operand in operands]
        if op.type in _CUSTOM_RULES:
            # A jaxpr's constants may be numpy's, which a rule could not index with a tracer.
            results = evaluate(equation, [x if is_ref(x) else jnp.asarray(x) for x in operands])
            if not has_side_effects(equation):
                self._recorder.run(op.blocks[0], values)
        else:
            results = super().apply(op, equation, operands)
        self._recorder.finish(op, equation, values, [primal(result) for result in results])
        pairs = zip(op.output_vars, results, strict=True)
        return [_tap(partial(_receive, run, op, var), result) for var, result in pairs]


def _tap(observe: Callable[[Any], None], array: Any) -> Any:
    """The same array, whose gradient is shown to `observe` on its way back."""
    is_traced = isinstance(array, jax.core.Tracer) and not is_ref(array)
    return _identity(observe, array) if is_traced and _is_inexact(array) else array


def _forward(observe: Callable[[Any], None], operand: Any) -> tuple[Any, None]:
    return operand.value, None


def _backward(observe: Callable[[Any], None], residual: None, gradient: Any) -> tuple[Any]:
    # A real zero in place of a symbolic one would turn an unused infinite slope into NaN.
    if isinstance(gradient, jax.custom_derivatives.SymbolicZero):
        return (None,)
    observe(gradient)
    return (gradient,)


_identity = jax.custom_vjp(lambda observe, array: array, nondiff_argnums=(0,))
_identity.defvjp(_forward, _backward, symbolic_zeros=True)


def _receive(run: Run, op: Op, var: Var, gradient: Any) -> None:
    """An op gets all its gradients before it sends any."""
    run.observe_gradient(var, gradient)
    if _has_nan_gradient(var):
        run.stops_nan_gradient.add(op.id)


def _check(run: Run, op: Op, sent: Any) -> None:
    if jnp.isnan(sent).any():
        if not any(map(_has_nan_gradient, op.output_vars)):
            run.makes_nan_gradient.add(op.id)
        run.stops_nan_gradient.discard(op.id)


def _has_nan_gradient(var: Var) -> bool:
    return var.grad_summary is not None and bool(var.grad_summary.nan)


def _is_inexact(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact))
