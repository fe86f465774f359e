"""Turn the loose arguments of `create_var` and `append_op` into the strict model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, get_args

from nbviz.errors import InvalidProgramError
from nbviz.ir.var import Dim, Role, Var

if TYPE_CHECKING:
    from nbviz.ir.model import Block

Slot = Var | str | Sequence[Var | str | None] | None
Operands = Mapping[str, Slot] | Slot
Shape = Iterable[Dim] | Dim

_PYTHON_DTYPES = {"int": "int64", "float": "float64", "complex": "complex128"}


def listed(given: Any) -> list[Any]:
    """One thing or several as a list, and `None` as no things."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def new_var(block: Block, name: str, shape: Shape, dtype: Any, role: Role, value: Any) -> Var:
    if not isinstance(name, str):
        raise InvalidProgramError(f"the name of a variable must be text, not {name!r}")
    if name in block.vars:
        raise InvalidProgramError(f"block {block.idx} already has a variable named {name!r}")
    if role not in get_args(Role):
        raise InvalidProgramError(f"the role of {name!r} must be one of {get_args(Role)}")
    var = Var(name, role=role)
    if shape is not None:
        var.shape = tuple(_dim(name, dim) for dim in listed(shape))
    if dtype is not None:
        var.dtype = _dtype_name(dtype)
    if value is not None:
        _hold(var, value if hasattr(value, "dtype") else _array(var, value))
    block.vars[name] = var
    if role == "parameter":
        block.program.parameters.append(var)
    return var


def bind_inputs(block: Block, op_type: str, slots: Mapping[str, list[str]]) -> dict[str, list[Var]]:
    def latest(name: str) -> Var:
        var = block.find_var(name)
        if var is None:
            raise InvalidProgramError(
                f"{op_type} reads {name!r}, which neither create_var nor an earlier op has made"
            )
        return var

    bound = {slot: [latest(name) for name in names] for slot, names in slots.items()}
    # What a body reads, the blocks around it have read too.
    while True:
        block.read_names.update(var.name for slot in bound.values() for var in slot)
        if block.parent_idx < 0:
            return bound
        block = block.program.blocks[block.parent_idx]


def bind_outputs(block: Block, slots: Mapping[str, list[str]]) -> dict[str, list[Var]]:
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

    return {slot: [fresh(name) for name in names] for slot, names in slots.items()}


def names_by_slot(op_type: str, operands: Operands, default_slot: str) -> dict[str, list[str]]:
    def name(member: Any) -> str:
        if not isinstance(member, Var | str):
            raise InvalidProgramError(
                f"the operands of {op_type} must be Vars or names, not {type(member).__name__}"
            )
        return member if isinstance(member, str) else member.name

    if operands is None:
        return {}
    by_slot = operands if isinstance(operands, Mapping) else {default_slot: operands}
    return {
        slot: [name(member) for member in listed(members) if member is not None]
        for slot, members in by_slot.items()
    }


def _dim(name: str, dim: Any) -> Dim:
    if dim is None or isinstance(dim, str):
        return dim
    if not isinstance(dim, Integral):
        raise InvalidProgramError(
            f"a dimension of {name!r} must be an integer, a name or None, not {dim!r}"
        )
    return None if dim < 0 else int(dim)


def _dtype_name(dtype: Any) -> str:
    name = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]
    return _PYTHON_DTYPES.get(name, name) if isinstance(dtype, type) else name


def _array(var: Var, value: Any) -> Any:
    import numpy as np

    try:
        array = np.array(value, var.dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidProgramError(f"the value of {var.name!r} is not an array: {error}") from error
    if array.dtype == object:
        raise InvalidProgramError(f"the value of {var.name!r} is not an array of numbers or text")
    return array


def _hold(var: Var, array: Any) -> None:
    shape = tuple(_dim(var.name, dim) for dim in array.shape)
    if var.shape is None:
        var.shape = shape
    if len(var.shape) != len(shape) or any(
        isinstance(dim, int) and dim != size for dim, size in zip(var.shape, shape, strict=True)
    ):
        raise InvalidProgramError(f"{var.name!r} has the shape {var.shape}, but its value {shape}")
    var.dtype = var.dtype or _dtype_name(array.dtype)
    var.stored = lambda: array
