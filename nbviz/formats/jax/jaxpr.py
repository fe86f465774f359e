"""Turn a jaxpr into a program: one op per equation, and one block per inner jaxpr."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from jax.extend import core

from nbviz.formats.jax.compat import Ref, scan_counts
from nbviz.formats.jax.dialect import DIALECT
from nbviz.formats.jax.locations import location_of
from nbviz.formats.live.tracing import callable_name, plain
from nbviz.ir import Block, Op, Program, Role, Var

CALLS = frozenset(
    {"call", "closed_call", "custom_jvp_call", "custom_vjp_call", "eval_jaxpr", "jit", "remat2"}
)
"""Primitives that run their body once, on their own operands."""

_COMBINERS = ("scatter", "reduce", "select_and")
_SLOTS = {
    "conv_general_dilated": ("lhs", "rhs"),
    "dot_general": ("lhs", "rhs"),
    "gather": ("operand", "indices"),
    "select_n": ("which", "case 0", "case 1"),
}

Operand = Any
"""A `Var`, or a `Literal`, which shows as an attribute of the op that reads it."""


def read_jaxpr(jaxpr: Any, inputs: Sequence[tuple[str, Role]] = ()) -> Program:
    """`inputs` has the name and role of each argument. Blocks keep their jaxpr as `origin`."""
    info = getattr(jaxpr, "jaxpr", jaxpr).debug_info
    program = Program(info.func_name or "jaxpr", format="JAX", dialect=DIALECT)
    block = program.global_block()
    invars = getattr(jaxpr, "jaxpr", jaxpr).invars
    names = info.arg_names or [""] * len(invars)
    inputs = inputs or [(name or f"arg{at}", "value") for at, name in enumerate(names)]
    for (name, role), atom in zip(inputs, invars, strict=True):
        var = block.vars[name] = _declare(name, atom.aval, role)
        if role != "buffer":
            (program.parameters if role == "parameter" else program.feeds).append(var)
    program.fetches = _Reader().fill(block, jaxpr, list(block.vars.values()))
    return program


class _Reader:
    def __init__(self) -> None:
        self._serial = count()

    def fill(
        self, block: Block, closed: Any, operands: Sequence[Operand], called_at: str | None = None
    ) -> list[Var]:
        """Add the jaxpr's ops and return its results. JAX's own functions go by `called_at`."""
        block.origin = closed
        jaxpr = getattr(closed, "jaxpr", closed)
        known = dict(zip(jaxpr.invars, operands, strict=True))
        arrays = getattr(closed, "consts", None) or [None] * len(jaxpr.constvars)
        for atom, array in zip(jaxpr.constvars, arrays, strict=True):
            known[atom] = self._constant(block, atom.aval, array)

        def look_up(atom: Any) -> Operand:
            return atom if isinstance(atom, core.Literal) else known[atom]

        for equation in jaxpr.eqns:
            op = self._op(block, equation, [look_up(atom) for atom in equation.invars], called_at)
            known.update(zip(equation.outvars, block.add(op).output_vars, strict=True))
        return [
            result if isinstance(result, Var) else self._constant(block, result.aval, result.val)
            for result in map(look_up, jaxpr.outvars)
        ]

    def _op(self, block: Block, equation: Any, operands: list[Operand], line: str | None) -> Op:
        op = Op(equation.primitive.name, name=str(equation.params.get("name", "")))
        op.scope = _scope(equation.source_info.name_stack)
        op.location = location_of(equation.source_info) or line
        slots = _SLOTS.get(op.type, ("x", "y") if len(operands) <= 2 else ())
        for position, operand in enumerate(operands):
            slot = slots[position] if position < len(slots) else f"operand {position}"
            if not isinstance(operand, Var) and not operand.aval.shape:
                op.attrs[slot] = plain(np.asarray(operand.val).item(), _convert)
                continue
            if not isinstance(operand, Var):
                operand = self._constant(block, operand.aval, operand.val)
            if operand.role in ("parameter", "buffer"):
                own = re.findall(r"\w+", operand.name)[-1]
                slot = own if own.isidentifier() and own not in op.inputs else slot
            op.inputs.setdefault(slot, []).append(operand)
        for key, value in equation.params.items():
            if _is_informative(key, value):
                op.attrs[key] = plain(value, _convert)
        for label, jaxpr, shared in _bodies(equation, operands):
            body = block.program.create_block(block, label)
            own = getattr(jaxpr, "jaxpr", jaxpr).invars[len(shared) :]
            body.args = [self._var("arg", atom.aval) for atom in own]
            body.vars.update((var.name, var) for var in body.args)
            body.results = self.fill(body, jaxpr, [*shared, *body.args], op.location)
            op.blocks.append(body)
        op.outputs["out"] = [self._var(op.type, atom.aval) for atom in equation.outvars]
        return op

    def _var(self, prefix: str, aval: Any, role: Role = "value") -> Var:
        return _declare(f"{prefix}_{next(self._serial)}", aval, role)

    def _constant(self, block: Block, aval: Any, array: Any) -> Var:
        var = self._var("constant", aval, "constant")
        if isinstance(array, Ref):
            array = array[...]  # What it holds now, and not after later calls.
        if array is not None:
            var.stored = lambda: (
                array if hasattr(array, "devices") else np.asarray(array, aval.dtype)
            )
        block.vars[var.name] = var
        return var


def _bodies(equation: Any, operands: list[Operand]) -> list[tuple[str, Any, list[Operand]]]:
    """Each body's label and jaxpr, with the operands that it reads as they are."""
    name, params = equation.primitive.name, equation.params
    if name == "cond":
        branches = params["branches"]
        labels = ["else", "then"] if len(branches) == 2 else range(len(branches))
        return [
            (label if isinstance(label, str) else f"branch {label}", branch, operands[1:])
            for label, branch in zip(labels, branches, strict=True)
        ]
    if name == "scan":
        return [("body", params["jaxpr"], operands[: scan_counts(params)[0]])]
    if name == "while":
        split, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        return [
            ("condition", params["cond_jaxpr"], operands[:split]),
            ("body", params["body_jaxpr"], operands[split:end]),
        ]
    if name.startswith(_COMBINERS):
        return []  # Their jaxpr only combines two scalars.
    label = str(params.get("name", "body"))
    shared = operands if name in CALLS else []
    return [(label, jaxpr, shared) for value in params.values() for jaxpr in jaxprs_in(value)]


def jaxprs_in(value: Any) -> list[Any]:
    members = value if isinstance(value, tuple) else (value,)
    return [member for member in members if isinstance(member, core.ClosedJaxpr | core.Jaxpr)]


def _is_informative(key: str, value: Any) -> bool:
    is_placement = key in ("ctx_mesh", "donated_invars") or key.endswith(("shardings", "layouts"))
    return not (value is None or is_placement or key.endswith("_fun") or jaxprs_in(value))


def _scope(name_stack: Any) -> tuple[str, ...]:
    """The named scopes, under `backward` for what `jax.grad` made by transposing."""
    parts = [(type(part).__name__, part.name) for part in name_stack.stack]
    named = tuple(name for kind, name in parts if kind == "Scope")
    return ("backward", *named) if ("Transform", "transpose") in parts else named


def _declare(name: str, aval: Any, role: Role) -> Var:
    if not hasattr(aval, "shape"):
        return Var(name, role=role)  # A token
    shape = [size if isinstance(size, int) else str(size) for size in aval.shape]
    return Var(name, shape, str(aval.dtype), role=role)


def _convert(value: Any) -> str:
    return str(value) if type(value).__name__ == "_DimExpr" else callable_name(value)
