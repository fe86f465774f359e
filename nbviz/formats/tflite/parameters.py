"""Which stored tensors are the model's weights. TFLite does not say, so their readers tell."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from nbviz.ir import Op, Program, Role, Var

_PASSING = frozenset({"CAST", "DENSIFY", "DEQUANTIZE", "QUANTIZE", "RESHAPE", "TRANSPOSE"})
"""Ops whose result is still their first input."""
_WEIGHT_SLOT = re.compile(r".*(weights|bias|layer_norm)|filter|table|alpha")
_STATE_SLOT = re.compile(r".*state|anchors|value")
_WITHOUT_WEIGHTS = re.compile(
    r"(NOT_)?EQUAL|(GREATER|LESS)(_EQUAL)?|M(AX|IN)IMUM|SELECT(_V2)?|POW|PADV2|FILL|ONE_HOT"
    r"|DYNAMIC_UPDATE_SLICE|HASHTABLE_.*|WHILE"
)
"""What these are given is a bound, a mask, a setting or a first state."""


def find_parameters(program: Program, stored: list[Var]) -> None:
    roles: dict[Var, set[Role]] = defaultdict(set)
    sources = {var: {var} for var in stored}
    for op in program.ops:  # A body comes after the block of its op.
        for slot, members in op.inputs.items():
            for var in members:
                if passed := list(_passed_on(op, slot, var)) if var in sources else []:
                    for result in passed:
                        sources.setdefault(result, set()).update(sources[var])
                else:
                    for source in sources.get(var, ()):
                        roles[source].add(_role(source, op, slot))
    for var in stored:
        var.role = next(
            (role for role in ("parameter", "buffer") if role in roles[var]), "constant"
        )
        if var.dequantized is not None:
            var.dequantized.role = var.role
        if var.role == "parameter":
            program.parameters.append(var)


def _passed_on(op: Op, slot: str, var: Var) -> Iterator[Var]:
    if op.type in _PASSING and slot == "input":
        yield from op.output_vars
    for body in op.blocks:
        for operand, arg in zip(reversed(op.input_vars), reversed(body.args), strict=False):
            # A loop hands a weight back as it got it, and changes its state.
            if operand is var and (op.type != "WHILE" or arg in body.results):
                yield arg


def _role(var: Var, op: Op, slot: str) -> Role:
    if _WEIGHT_SLOT.fullmatch(slot):
        return "parameter"
    if _STATE_SLOT.fullmatch(slot):
        return "buffer"
    is_real = "float" in (var.dtype or "") or var.origin.quantization is not None
    is_learned = is_real and var.size != 1 and not _WITHOUT_WEIGHTS.fullmatch(op.type)
    return "parameter" if is_learned else "constant"
