"""Run a program's jaxpr one equation at a time, and summarise each value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
from jax.extend import core

from nbviz.program import Block, Op, Var
from nbviz.readers.jax.jaxpr import CALLS
from nbviz.readers.tracing import Progress
from nbviz.tensors import summarize


class Interpreter:
    """Evaluates blocks, and lets each value go after its last reader."""

    def run(self, block: Block, operands: Sequence[Any]) -> list[Any]:
        jaxpr = getattr(block.origin, "jaxpr", block.origin)
        live = dict(zip(jaxpr.invars, operands, strict=True))
        live.update(zip(jaxpr.constvars, getattr(block.origin, "consts", ()), strict=True))
        last_reader = {
            atom: reader
            for reader in (*jaxpr.eqns, jaxpr)
            for atom in (jaxpr.outvars if reader is jaxpr else (*reader.invars, *reader.outvars))
            if not isinstance(atom, core.Literal)
        }

        def look_up(atom: Any) -> Any:
            return atom.val if isinstance(atom, core.Literal) else live[atom]

        for op, equation in zip(block.ops, jaxpr.eqns, strict=False):
            results = self.apply(op, equation, [look_up(atom) for atom in equation.invars])
            live.update(zip(equation.outvars, results, strict=True))
            for atom in (*equation.invars, *equation.outvars):
                if not isinstance(atom, core.Literal) and last_reader[atom] is equation:
                    live.pop(atom, None)
        return [look_up(atom) for atom in jaxpr.outvars]

    def apply(self, op: Op, equation: Any, operands: list[Any]) -> list[Any]:
        if op.type in CALLS:
            return self.run(op.blocks[0], operands)
        if op.type == "cond":
            return self.run(op.blocks[int(operands[0])], operands[1:])
        return bind(equation, operands)


def bind(equation: Any, operands: Sequence[Any]) -> list[Any]:
    primitive = equation.primitive
    with equation.ctx.manager:
        result = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return list(result) if primitive.multiple_results else [result]


class Recorder(Interpreter):
    def __init__(self, progress: Progress, *, keep_copies: bool) -> None:
        self.running: Op | None = None
        self._progress = progress
        self._keep_copies = keep_copies

    def keep(self, variables: Sequence[Var], arrays: Sequence[Any]) -> None:
        for var, array in zip(variables, arrays, strict=True):
            self._progress.step()
            if var.shape is None or isinstance(array, jax.Ref):
                continue
            if not isinstance(array, jax.Array):
                array = jax.numpy.asarray(array, var.dtype)
            var.summary, var.absent = summarize(array), None
            if self._keep_copies:
                # A later call may donate an input's buffer, so a reference is not enough.
                var.read = partial(jax.numpy.asarray, array.copy())

    def apply(self, op: Op, equation: Any, operands: list[Any]) -> list[Any]:
        self.running = op
        is_loop = op.type in ("scan", "while")
        for body in op.blocks:
            _mark_absent(body, _why_absent(op, equation))
        results = super().apply(op, equation, operands)
        self.keep(op.output_vars, results)
        if is_loop and not equation.effects:
            self._replay(op, equation.params, operands)
        return results

    def _replay(self, op: Op, params: dict[str, Any], operands: list[Any]) -> None:
        """Record one iteration of a loop: the first that hands on a NaN, or else the first."""
        body = op.blocks[-1]
        made_nan = any(var.summary is not None and var.summary.nan for var in op.output_vars)
        loop = _Scan(params, operands) if op.type == "scan" else _While(params, operands)
        if (shown := loop.operands(0, loop.start)) is None:
            return
        iteration = 0
        if made_nan:
            step = jax.jit(core.jaxpr_as_fun(body.origin))
            while not _any_nan(results := step(*shown)):
                following = loop.operands(iteration + 1, results[: len(loop.start)])
                if following is None:
                    break
                iteration, shown = iteration + 1, following
                self._progress.step()
        op.attrs["iteration shown"] = iteration
        own = shown[len(shown) - len(body.args) :]
        for block in op.blocks:
            self.keep(block.args, own)
            self.run(block, shown if block is body else [*operands[: params["cond_nconsts"]], *own])


class _Scan:
    def __init__(self, params: dict[str, Any], operands: list[Any]) -> None:
        split, end = params["num_consts"], params["num_consts"] + params["num_carry"]
        self.shared, self.start, self.sequences = (
            operands[:split],
            operands[split:end],
            operands[end:],
        )
        self.positions = range(params["length"])[:: -1 if params["reverse"] else 1]

    def operands(self, iteration: int, carry: list[Any]) -> list[Any] | None:
        if iteration >= len(self.positions):
            return None
        return [*self.shared, *carry, *(x[self.positions[iteration]] for x in self.sequences)]


class _While:
    def __init__(self, params: dict[str, Any], operands: list[Any]) -> None:
        split, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        self.tested, self.shared, self.start = operands[:split], operands[split:end], operands[end:]
        self.condition = core.jaxpr_as_fun(params["cond_jaxpr"])

    def operands(self, iteration: int, carry: list[Any]) -> list[Any] | None:
        # Under `vmap` the condition has one element per example.
        goes_on = jax.numpy.any(self.condition(*self.tested, *carry)[0])
        return [*self.shared, *carry] if goes_on else None


def _any_nan(arrays: Sequence[Any]) -> bool:
    inexact = [array for array in arrays if jax.numpy.issubdtype(array.dtype, jax.numpy.inexact)]
    return any(jax.numpy.isnan(array).any() for array in inexact)


def _why_absent(op: Op, equation: Any) -> str:
    if op.type == "cond":
        return "this branch was not taken"
    if op.type in ("scan", "while"):
        return "the loop has side effects" if equation.effects else "the loop never ran"
    return f"values inside {op.type} are not captured"


def _mark_absent(block: Block, reason: str) -> None:
    for var in (*block.args, *(var for op in block.ops for var in op.output_vars)):
        var.absent = reason
    for op in block.ops:
        for body in op.blocks:
            _mark_absent(body, reason)
