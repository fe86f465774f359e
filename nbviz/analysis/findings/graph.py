"""What the checks share: the ops in running order, and how to name one."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property

from nbviz.analysis.kinds import op_kind
from nbviz.ir import Op, Program, Var
from nbviz.ir.scope import dotted_scopes


class Graph:
    def __init__(self, program: Program) -> None:
        self.program = program

    @cached_property
    def scopes(self) -> dict[Op, str]:
        return dotted_scopes(self.program)

    @property
    def ops(self) -> list[Op]:
        return list(self.scopes)

    @cached_property
    def readers(self) -> dict[Var, list[Op]]:
        readers: dict[Var, list[Op]] = defaultdict(list)
        for op in self.scopes:
            for var in op.input_vars:
                readers[var].append(op)
        return dict(readers)

    def name(self, op: Op) -> str:
        """Its module, if the op is all of that; and otherwise the op in its module."""
        scope = self.scopes[op]
        module = f"layer {scope}" if scope[:1].isdigit() else scope
        if not scope:
            return f"{op.type} ({op.location})" if op.location else op.name or op.id
        return (
            module
            if self._sizes[scope] == 1 and op_kind(op) != "shape"
            else f"{op.type} in {module}"
        )

    @cached_property
    def _sizes(self) -> Counter[str]:
        return Counter(scope for op, scope in self.scopes.items() if op_kind(op) != "shape")


def values_read(op: Op) -> list[Var]:
    """With what its bodies hand back."""
    results = (var for body in op.blocks for var in body.results)
    return [var for var in (*op.input_vars, *results) if var.role == "value"]


def channel_axis(op: Op, var: Var) -> int | None:
    """The axis that the nearest layer with weights makes, if it can be told."""
    layer: Op | None = op
    while layer is not None and op_kind(layer) not in ("linear", "conv", "embedding"):
        operands = (each for each in values_read(layer) if each.size == var.size)
        source = next(operands, None)
        is_in_place = source and (source.shape or ())[-1:] == (var.shape or ())[-1:]
        layer = source.producer if source and is_in_place else None
    if layer is None or not var.shape:
        return None
    if op_kind(layer) != "conv":
        return len(var.shape) - 1
    kernels = (each.shape for each in layer.input_vars[1:] if len(each.shape or ()) > 2)
    kernel = next(kernels, None) or (None,)
    first, last = var.shape[1:2] == kernel[:1], var.shape[-1] in (kernel[0], kernel[-1])
    return 1 if first else len(var.shape) - 1 if last else None
