"""Which stored tensors are the model's weights. ONNX does not say, so their readers tell."""

from __future__ import annotations

import re
from collections import defaultdict

from nbviz.formats.onnx.packing import unpack
from nbviz.ir import Op, Program, Role, Var

_PASSING = frozenset({"Cast", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"})
"""Ops whose result is still their first input."""
_WITH_SETTINGS = frozenset(
    {"Clip", "ConstantOfShape", "Dropout", "OneHot", "Pad", "Pow", "Resize", "Upsample"}
)
"""Ops whose inputs after the first only say what to do."""
_TABLE_SLOT = re.compile(r".*(_scales?|zero_points?)|scales|absmax|g_idx|(cos|sin)_cache")
"""Slots for what is stored with the weights, but not learned."""
_INTEGER_WEIGHTS = frozenset({("DequantizeLinear", "x"), ("QLinearConv", "B"), ("QGemm", "C")})
_INDEX_TYPES = frozenset({"int32", "int64", "uint32", "uint64"})
_LITERAL_NAME = re.compile(r"Constant(_\d+)?_output_0$|helper\.constant")
"""What PyTorch's and Paddle's exporters call numbers that are written in the model's code."""
_WEIGHT_NAME = re.compile(r"weight|bias|\.[wb]_\d")

Use = tuple[Op, str, Var]
"""An op, one of its slots, and the value there, which is the stored tensor or a form of it."""


def find_parameters(program: Program, stored: list[Var]) -> None:
    """Give each of the `stored` constants its role, and each packed one its logical shape."""
    candidates = [var for var in stored if _may_be_learned(var)]
    uses = _uses(program, candidates) if candidates else {}
    for var in candidates:
        roles = {_role(var, *use) for use in uses.get(var, ())}
        if "parameter" in roles or (not roles and var.dtype not in _INDEX_TYPES):
            var.role = "parameter"
            program.parameters.append(var)
            for op, slot, operand in uses.get(var, ()):
                if operand is var and var.storage is None:
                    unpack(var, op, slot)
        elif "buffer" in roles:
            var.role = "buffer"


def _may_be_learned(var: Var) -> bool:
    if not var.shape or var.dtype in ("int64", "bool", "string"):
        return False
    if var.producer is None:
        return True
    return not _LITERAL_NAME.search(var.name) and (
        var.size != 1 or _WEIGHT_NAME.search(var.name) is not None
    )


def _uses(program: Program, stored: list[Var]) -> dict[Var, list[Use]]:
    sources = {var: var for var in stored}
    uses = defaultdict(list)
    for op in program.ops:
        for position, (slot, members) in enumerate(op.inputs.items()):
            for var in members:
                if var not in sources or (op.blocks and op.type not in ("Loop", "Scan")):
                    continue  # A function's body reads the caller's values itself.
                if position == 0 and op.type in _PASSING:
                    sources.update(dict.fromkeys(op.output_vars, sources[var]))
                else:
                    uses[sources[var]].append((op, slot, var))
    return uses


def _role(var: Var, op: Op, slot: str, operand: Var) -> Role:
    if op.type in _WITH_SETTINGS and slot != next(iter(op.inputs)):
        return "constant"
    if _TABLE_SLOT.fullmatch(slot) or _is_scale(op, slot, operand):
        return "buffer"
    if var.dtype in _INDEX_TYPES and (op.type, slot) not in _INTEGER_WEIGHTS:
        return "constant"
    return "parameter"


def _is_scale(op: Op, slot: str, operand: Var) -> bool:
    """Or a zero point, where the slot's name does not say so."""
    if op.type == "QLinearConcat":  # Each input is followed by its own two.
        return op.inputs[slot].index(operand) % 3 > 0
    return op.type == "Mul" and any(map(_awaits_scale, op.input_vars))


def _awaits_scale(var: Var) -> bool:
    """Whether it is an integer product, or the scale of that product's other factor."""
    op = var.producer
    if op is not None and op.type == "Cast" and op.input_vars:
        op = op.input_vars[0].producer
    if op is not None and op.type == "DynamicQuantizeLinear":
        return var in op.outputs.get("y_scale", ())
    return op is not None and op.type in ("MatMulInteger", "ConvInteger")
