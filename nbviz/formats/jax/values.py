"""Summarise each value of a program as the interpreter computes it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from nbviz.formats.jax.blanks import Blanks
from nbviz.formats.jax.compat import is_ref
from nbviz.formats.jax.equations import allocates, has_side_effects
from nbviz.formats.jax.interpreter import Interpreter, evaluate
from nbviz.formats.jax.loops import LOOPS
from nbviz.formats.live.tracing import BLANK, Progress
from nbviz.ir import Block, Op, Var
from nbviz.runs.run import Run


class Recorder(Interpreter):
    def __init__(self, progress: Progress, measured: Run, *, copies_on_device: bool) -> None:
        self.running: Op | None = None
        self._progress = progress
        self.measured = measured
        # A later call may donate an input's buffer, so a reference is not enough.
        self._copy: Callable[[Any], Any] = jax.numpy.copy if copies_on_device else np.array
        self._is_inside = False
        self._blanks = Blanks()

    def keep(self, variables: Sequence[Var], arrays: Sequence[Any]) -> None:
        for var, array in zip(variables, arrays, strict=True):
            self._progress.step()
            if var.shape is None or is_ref(array):
                continue
            if array in self._blanks:
                var.absent = BLANK
                continue
            if not isinstance(array, jax.Array):
                array = jax.numpy.asarray(array, var.dtype)
            var.absent = None
            self.measured.observe(var, array, self._copy)

    def apply(self, op: Op, equation: Any, operands: list[Any]) -> list[Any]:
        self.begin(op, equation)
        if op.type not in ("jit", "cond") or self._is_inside or has_side_effects(equation):
            results = super().apply(op, equation, operands)
        else:
            with self._inside():
                results = super().apply(op, equation, operands)
            if not _is_jaxs_own(equation) and not allocates(equation):
                # XLA rewrites what it compiles, and a plain call gives the rewritten results.
                self.running = op
                results = evaluate(equation, operands)
        self.finish(op, equation, operands, results)
        return results

    def begin(self, op: Op, equation: Any) -> None:
        self.running = op
        for body in op.blocks:
            _mark_absent(body, _why_absent(op, equation))

    def finish(self, op: Op, equation: Any, operands: list[Any], results: list[Any]) -> None:
        self._blanks.update(equation, operands, results)
        self.keep(op.output_vars, results)
        if op.type in LOOPS and not has_side_effects(equation):
            with self._inside():
                self._replay(op, equation.params, operands)

    def _replay(self, op: Op, params: dict[str, Any], operands: list[Any]) -> None:
        """Record one iteration of a loop: the first that hands on a NaN, or else the first."""
        body, loop = op.blocks[-1], LOOPS[op.type](params, operands)
        if any(var.summary is not None and var.summary.nan for var in op.output_vars):
            iteration, shown = loop.first_to_hand_on_nan(self._progress.step)
        else:
            iteration, shown = 0, loop.operands(0, loop.start)
        if shown is None:
            return
        op.attrs["iteration shown"] = iteration
        own = shown[len(shown) - len(body.args) :]
        for block in op.blocks:
            self.keep(block.args, own)
            self.run(block, shown if block is body else [*operands[: params["cond_nconsts"]], *own])

    @contextmanager
    def _inside(self) -> Iterator[None]:
        """Within something that JAX compiles as a whole."""
        before, self._is_inside = self._is_inside, True
        try:
            yield
        finally:
            self._is_inside = before


def _is_jaxs_own(equation: Any) -> bool:
    """Its functions are written to be stable, and compiling each would take most of the time."""
    if equation.primitive.name != "jit":
        return False
    file = equation.params["jaxpr"].jaxpr.debug_info.func_filename or ""
    return file.startswith(tuple(jax.__path__))


def _why_absent(op: Op, equation: Any) -> str:
    if op.type == "cond":
        return "this branch was not taken"
    if op.type in LOOPS:
        return "the loop has side effects" if has_side_effects(equation) else "the loop never ran"
    return f"values inside {op.type} are not captured"


def _mark_absent(block: Block, reason: str) -> None:
    for var in (*block.args, *(var for op in block.ops for var in op.output_vars)):
        var.absent = reason
    for op in block.ops:
        for body in op.blocks:
            _mark_absent(body, reason)
