"""Any program as Paddle's messages: those it was read from, or else ones made to match."""

from __future__ import annotations

from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.paddle.desc import DTYPES, TYPES, Declaration, OpDesc, VarDesc
from nbviz.ir.model import Block, Op
from nbviz.ir.var import Var

MAX_PRINTED_ELEMENTS = 16
"""A larger tensor attribute is printed as its type and shape."""

_TYPE_OF_DTYPE = {dtype: number for number, dtype in DTYPES.items()}


def stored_desc(var: Var) -> Any:
    return var.origin.desc if isinstance(var.origin, Declaration) else None


def declared_vars(block: Block) -> list[Var]:
    """One `Var` for each name that belongs to the block."""
    named = {var.name: var for var in block.args} | block.vars
    for op in block.ops:
        if not isinstance(op.origin, OpDesc):
            for var in op.input_vars:
                if var.name not in named and block.find_var(var.name) is None:
                    named[var.name] = var
    return list(named.values())


def describe_var(var: Var) -> Any:
    if (stored := stored_desc(var)) is not None:
        return stored
    desc = VarDesc(name=var.name, type={"type": TYPES["DENSE_TENSOR"]})
    tensor = desc.type.dense_tensor.tensor
    if var.dtype is not None:
        tensor.data_type = _TYPE_OF_DTYPE.get(var.dtype, TYPES["RAW"])
        if var.dtype not in _TYPE_OF_DTYPE:
            desc.attrs.add(name="dtype", type="STRING", s=var.dtype)
    if var.shape:
        tensor.dims.extend(dim if isinstance(dim, int) else -1 for dim in var.shape)
        if any(isinstance(dim, str) for dim in var.shape):
            desc.attrs.add(name="shape", type="STRING", s=_shape_text(var))
    elif var.shape is None and var.dtype is not None:
        # No dims would otherwise mean a scalar.
        desc.attrs.add(name="shape", type="STRING", s=_shape_text(var))
    if var.role in ("parameter", "buffer"):
        desc.persistable = True
        desc.is_parameter = var.role == "parameter"
    return desc


def describe_op(op: Op) -> Any:
    """An `OpDesc` for an op that was not read from one."""
    desc = OpDesc(type=op.type)
    for slots, described in ((op.inputs, desc.inputs), (op.outputs, desc.outputs)):
        for name, members in slots.items():
            described.add(parameter=name, arguments=[var.name for var in members])
    attrs = dict(op.attrs)
    if op.blocks and not any(isinstance(value, Block) for value in attrs.values()):
        attrs.setdefault("sub_blocks", op.blocks)
    if op.scope:
        attrs.setdefault("op_namescope", f"/{'/'.join(op.scope)}/")
    for name, value in attrs.items():
        desc.attrs.add(name=str(name), **_attr_fields(value))
    return desc


def _attr_fields(value: Any) -> dict[str, Any]:
    many = isinstance(value, list | tuple)
    members = list(value) if many else [value]
    kinds = set(map(type, members))
    if kinds == {bool}:
        choices = ("BOOLEAN", "b", "bools")
    elif kinds <= {int} and all(-(2**31) <= member < 2**31 for member in members):
        choices = ("INT", "i", "ints")
    elif kinds == {int} and all(-(2**63) <= member < 2**63 for member in members):
        choices = ("LONG", "l", "longs")
    elif float in kinds and kinds <= {int, float}:
        choices = ("FLOAT64", "float64", "float64s")
    elif kinds == {Block}:
        choices, members = ("BLOCK", "block_idx", "blocks_idx"), [block.idx for block in members]
    else:
        choices, members = ("STRING", "s", "strings"), [_text(each) for each in members]
    kind, one_field, list_field = choices
    return (
        {"type": f"{kind}S", list_field: members} if many else {"type": kind, one_field: members[0]}
    )


def _text(value: Any) -> str:
    if not isinstance(value, Var):
        return str(value)
    text = f"{value.dtype or 'tensor'}{_shape_text(value)}"
    if value.read and value.size is not None and value.size <= MAX_PRINTED_ELEMENTS:
        try:
            array = value.read()
        except NbvizError:
            return text
        # A numpy scalar prints at its own precision; other arrays go by Python's numbers.
        elements = array.flat if hasattr(array, "flat") else array.reshape([-1]).tolist()
        return f"{text} {{{', '.join(map(str, elements))}}}"
    return text


def _shape_text(var: Var) -> str:
    if var.shape is None:
        return "[...]"
    return f"[{', '.join('?' if dim is None else str(dim) for dim in var.shape)}]"
