"""Run a program's jaxpr one equation at a time, and leave the caller's arrays as they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from nbviz.formats.jax import compat
from nbviz.formats.jax.equations import ALLOCATORS, donates
from nbviz.formats.jax.jaxpr import CALLS
from nbviz.ir import Block, Op


class Interpreter:
    """Evaluates blocks, and lets each value go after its last reader."""

    def run(
        self, block: Block, operands: Sequence[Any], constants: Sequence[Any] | None = None
    ) -> list[Any]:
        jaxpr = getattr(block.origin, "jaxpr", block.origin)
        constants = getattr(block.origin, "consts", ()) if constants is None else constants
        live = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *operands), strict=True))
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
        return evaluate(equation, operands)


def evaluate(equation: Any, operands: Sequence[Any]) -> list[Any]:
    """Run an equation whole, bodies and all."""
    if donates(equation):
        operands = [jnp.copy(x) if isinstance(x, jax.Array) else x for x in operands]
    results = compat.bind(equation, operands)
    if equation.primitive.name in ALLOCATORS:
        return [jnp.zeros_like(result) for result in results]
    if equation.primitive.name == "empty_ref":
        results[0][...] = jnp.zeros_like(results[0][...])
    return results


def constants_with_own_refs(block: Block) -> list[Any]:
    """JAX hands every `Ref` that a function uses to the outermost jaxpr, as a constant."""
    return [compat.new_ref(x[...]) if isinstance(x, compat.Ref) else x for x in block.origin.consts]
