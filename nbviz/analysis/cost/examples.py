"""An op on a mapped or a nested batch, as the plain ops that it stands for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from nbviz.analysis.cost.operands import dim, known
from nbviz.ir import Dim, Op, Var

Shapes = Iterable[Iterable[Dim] | None]


def one_example(op: Op) -> tuple[int, Op]:
    """How many examples `vmap` maps the op over, and the op as each of them sees it."""
    inputs, outputs = op.attrs["in_dims"], op.attrs["out_dims"]

    def unmapped(members: list[Var], mapped: list[list[int]]) -> Shapes:
        for var, axes in zip(members, mapped, strict=True):
            yield [length for axis, length in enumerate(known(var.shape)) if axis not in axes]

    count = prod(dim(op.output_vars[0], axis) for axis in outputs[0])
    return count, _reshaped(op, unmapped(op.input_vars, inputs), unmapped(op.output_vars, outputs))


def is_nested(op: Op) -> bool:
    return any(var.storage and var.storage.members for var in op.input_vars)


def each_member(op: Op) -> Iterator[Op]:
    def shapes(members: list[Var], at: int) -> Shapes:
        for var in members:
            yield (1, *nested[at]) if (nested := _members(var)) else var.shape

    for at in range(max(len(_members(var)) for var in op.input_vars)):
        yield _reshaped(op, shapes(op.input_vars, at), shapes(op.output_vars, at))


def _members(var: Var) -> tuple[tuple[int, ...], ...]:
    return (var.storage and var.storage.members) or ()


def _reshaped(op: Op, input_shapes: Shapes, output_shapes: Shapes) -> Op:
    def copies(slots: dict[str, list[Var]], shapes: Shapes) -> dict[str, list[Var]]:
        left = iter(shapes)
        return {
            name: [Var(var.name, next(left), var.dtype, role=var.role) for var in members]
            for name, members in slots.items()
        }

    inputs, outputs = copies(op.inputs, input_shapes), copies(op.outputs, output_shapes)
    return Op(op.type, inputs, outputs, op.attrs, dialect=op.dialect)
