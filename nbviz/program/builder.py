"""Turn the loose arguments of `create_var` and `append_op` into the strict model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_args

from nbviz.errors import InvalidProgramError
from nbviz.program.var import Dim, Role, Var

if TYPE_CHECKING:
    from nbviz.program.model import Block

Slot = Var | str | Sequence[Var | str] | None
Operands = Mapping[str, Slot] | Slot


def new_var(
    block: Block, name: str, shape: Iterable[Dim] | None, dtype: Any, role: Role, value: Any
) -> Var:
    if name in block.vars:
        raise InvalidProgramError(f"block {block.idx} already has a variable named {name!r}")
    if role not in get_args(Role):
        raise InvalidProgramError(f"the role of {name!r} must be one of {get_args(Role)}")
    var = Var(name, role=role)
    if value is not None:
        var.read = lambda: value
        shape = value.shape if shape is None else shape
        dtype = value.dtype if dtype is None else dtype
    if shape is not None:
        var.shape = tuple(_dim(dim) for dim in shape)
    if dtype is not None:
        var.dtype = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]
    block.vars[name] = var
    if role == "parameter":
        block.program.parameters.append(var)
    return var


def bind_inputs(block: Block, op_type: str, operands: Operands) -> dict[str, list[Var]]:
    def latest(name: str) -> Var:
        var = block.find_var(name)
        if var is None:
            raise InvalidProgramError(
                f"{op_type} reads {name!r}, which neither create_var nor an earlier op has made"
            )
        return var

    bound = {slot: [latest(name) for name in names] for slot, names in _slots(operands, "X")}
    # What a body reads, the blocks around it have read too.
    while True:
        block.read_names.update(var.name for slot in bound.values() for var in slot)
        if block.parent_idx < 0:
            return bound
        block = block.program.blocks[block.parent_idx]


def bind_outputs(block: Block, operands: Operands) -> dict[str, list[Var]]:
    def fresh(name: str) -> Var:
        var = block.find_var(name)
        if var is None:
            return Var(name)
        in_use = var.producer is not None or var.read is not None or name in block.read_names
        if in_use or var.role == "parameter" or name not in block.vars:
            return Var(
                name, var.shape, var.dtype, role="holder" if var.role == "holder" else "value"
            )
        return var

    return {slot: [fresh(name) for name in names] for slot, names in _slots(operands, "Out")}


def _dim(dim: Any) -> Dim:
    if dim is None or isinstance(dim, str):
        return dim
    return None if dim < 0 else int(dim)


def _slots(operands: Operands, default_slot: str) -> list[tuple[str, list[str]]]:
    if operands is None:
        return []
    by_slot = operands if isinstance(operands, Mapping) else {default_slot: operands}
    return [(slot, _names(members)) for slot, members in by_slot.items()]


def _names(members: Slot) -> list[str]:
    listed = [members] if isinstance(members, Var | str) else members or []
    return [member if isinstance(member, str) else member.name for member in listed]
