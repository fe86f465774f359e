"""What Paddle's two program formats share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from nbviz.errors import NbvizError
from nbviz.formats.files.conventions import split_scope
from nbviz.formats.paddle.desc import TENSOR_ATTRS
from nbviz.ir import Dim, Op, Program, Var
from nbviz.tensors.dtypes import dtype_named

MAX_FILLED = 2**20
"""A few bytes of a file may fill any number of elements, so more than this are not read."""
HOLDING_OPS = ("assign_value", "set_value")
"""The start of the types of ops that hold a tensor in their attributes."""
_QUANTISED_SLOTS = frozenset({"x", "input", "input_0", "y", "out", "output"})
_FILLING_OPS = frozenset({"fill_constant", "full", "full_int_array"})


def shape_of(dims: Iterable[int]) -> tuple[Dim, ...]:
    return tuple(None if dim < 0 else dim for dim in dims)


def take_scope(op: Op, program: Program) -> None:
    """Move the op's `struct_name` or `op_namescope` from its attributes to its scope."""
    classes, names = op.attrs.pop("struct_name", ""), op.attrs.pop("op_namescope", "")
    op.scope = split_scope(classes or names)
    if classes and op.scope not in program.scope_types:
        for depth, name in enumerate(op.scope, 1):
            program.scope_types[op.scope[:depth]] = re.sub(r"_\d+$", "", name)


def set_scales_apart(program: Program) -> None:
    """Paddle saves a quantiser's scales, zero points and counters as it does weights."""
    names = {
        var.name
        for op in program.ops
        if "quantize" in op.type or op.type == "moving_average_abs_max_scale"
        for slot, members in (*op.inputs.items(), *op.outputs.items())
        if slot.lower() not in _QUANTISED_SLOTS
        for var in members
    }
    for var in program.parameters:
        if var.name in names:
            var.role = "buffer"
    program.parameters = [var for var in program.parameters if var.name not in names]


def find_quantized(program: Program) -> None:
    """Give each weight that is stored as codes its `dequantized` twin."""
    for op in program.ops:
        if op.type != "dequantize_linear" or op.attrs.get("only_observer"):
            continue
        slots = {slot.lower(): members[0] for slot, members in op.inputs.items() if members}
        codes, scale = slots.get("x"), slots.get("scale")
        if codes and codes.role == "parameter" and codes.stored and scale and scale.stored:
            read = partial(_dequantized, op, codes.stored, scale.stored)
            codes.dequantized = Var(codes.name, codes.shape, "float32", role=codes.role, read=read)


def _dequantized(op: Op, read_codes: Any, read_scale: Any) -> Any:
    """Paddle's scale is the value of the highest code, and its kernel uses no zero point."""
    codes, scale = np.asarray(read_codes(), np.float32), np.asarray(read_scale(), np.float32)
    try:
        scale = scale.reshape(-1, *[1] * (codes.ndim - 1))
        highest = 2 ** (op.attrs.get("bit_length", 8) - 1) - 1
        return codes * np.moveaxis(scale, 0, op.attrs.get("quant_axis", 0)) / np.float32(highest)
    except (ValueError, TypeError) as error:
        raise NbvizError(f"the scales of {op.id} do not fit its weight: {error}") from error


def take_constants(op: Op) -> None:
    """Turn a tensor's elements into a constant, and mark the result of an op that only fills."""
    outputs = op.output_vars
    output = outputs[0] if len(outputs) == 1 else Var("")
    if op.type.startswith(HOLDING_OPS):
        for name in TENSOR_ATTRS.intersection(op.attrs):
            if elements := op.attrs.pop(name):
                shape = shape_of(op.attrs.get("shape") or [len(elements)])
                constant = op.attrs[name] = Var(name, shape, output.dtype, role="constant")
                _fill(constant, elements)
                if op.type == "assign_value" and output.role == "value":
                    _fill(output, elements)
    elif op.type in _FILLING_OPS and not op.input_vars and output.role == "value":
        _fill(output, op.attrs.get("str_value") or op.attrs.get("value"))


def _fill(var: Var, elements: Any) -> None:
    if var.size is None or var.dtype is None or elements is None:
        return
    if var.size > MAX_FILLED and np.size(elements) == 1:
        var.role, var.absent = "constant", "it is filled with one number, which its op gives"
        return
    try:
        if isinstance(elements, str):
            elements = int(elements) if elements.lstrip("-").isdigit() else float(elements)
        with np.errstate(all="ignore"):
            array = np.array(elements).astype(dtype_named(var.dtype))
        shape: Any = var.shape
        filled = np.broadcast_to(array.reshape(shape if array.size == var.size else ()), shape)
    except (OverflowError, TypeError, ValueError):
        return
    var.role, var.stored = "constant", partial(np.asarray, filled)
