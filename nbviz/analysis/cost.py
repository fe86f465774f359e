"""What an op costs, from its kind and its shapes."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from nbviz.analysis.contraction import chain_flops, einsum_flops
from nbviz.analysis.kinds import Kind, family, is_gradient, op_kind
from nbviz.program import Op, Var

_FUSED_MATRICES = {"nativemultiheadattention": 2, "transformerencoderlayerfwd": 4}
"""How many weights PyTorch's fused ops take. A mask may follow them."""


class Cost(NamedTuple):
    """The cost of one op, with `None` for what cannot be told. Costs of ops add up."""

    flops: int | None
    """Two per multiply-add of a product, and one per element for other arithmetic."""
    activation_bytes: int | None
    """The size of the op's results."""


def op_cost(op: Op) -> Cost:
    return Cost(_or_unknown(_flops, op), _or_unknown(_activation_bytes, op))


class _Unknown(Exception):
    """A formula needs a size that the program does not give."""


def _or_unknown(formula: Callable[[Op], int], op: Op) -> int | None:
    try:
        return formula(op)
    except (_Unknown, LookupError, TypeError, ValueError):
        # A custom op may have a known name with other operands and attributes.
        return None


def _activation_bytes(op: Op) -> int:
    if op.blocks:
        return 0  # The ops of the body make the results.
    if not op.outputs and op_kind(op) not in ("shape", "control"):
        raise _Unknown  # It has not run, or it failed.
    total = 0
    for var in op.output_vars:
        if var.role == "value":
            total += _known(var.nbytes)
    return total


def _flops(op: Op) -> int:
    kind = op_kind(op)
    if kind == "shape":
        return 0
    if is_gradient(op.type):
        raise _Unknown
    return _FORMULAS[kind](op)


def _size(var: Var) -> int:
    return _known(var.size)


def _known(amount: int | None) -> int:
    if amount is None:
        raise _Unknown
    return amount


def _operand_shapes(op: Op) -> list[list[int]]:
    if any(var.shape is None for var in op.input_vars):
        raise _Unknown
    return [[_dim(var, axis) for axis in range(len(var.shape or ()))] for var in op.input_vars]


def _dim(var: Var, axis: int) -> int:
    if var.shape is None or not isinstance(dim := var.shape[axis], int):
        raise _Unknown
    return dim


def _pick(slots: dict[str, list[Var]], position: int, *names: str) -> Var:
    """An operand by one of its names, since Paddle sorts its slots, or else by its position."""
    for name in names:
        if slots.get(name):
            return slots[name][0]
    for slot in slots.values():
        if position < len(slot):
            return slot[position]
        position -= len(slot)
    raise _Unknown


def _first(op: Op) -> Var:
    return _pick(op.inputs, 0, "X", "Input")


def _result(op: Op) -> Var:
    return _pick(op.outputs, 0, "Out", "Output", "Y")


def _linear(op: Op) -> int:
    attrs, name = op.attrs, family(op.type)
    if name == "einsum":
        return _einsum(op)
    if name in ("chainmatmul", "linalgmultidot", "multidot"):
        return _known(chain_flops(_operand_shapes(op)))
    if name in ("linalgmatrixpower", "matrixpower"):
        power = abs(int(attrs["n"]))  # By repeated squaring.
        depth = max(power.bit_length() + power.bit_count() - 2, 0) * _dim(_first(op), -1)
    elif name == "rmatmul":
        depth = _dim(op.input_vars[1], -1)
    elif name == "dotgeneral":
        (axes, _), _ = attrs["dimension_numbers"]
        depth = prod(_dim(_first(op), axis) for axis in axes)
    elif name in ("mul", "fc"):
        weight = _pick(op.inputs, 1, "Y", "W")
        depth = prod(_dim(weight, axis) for axis in range(attrs.get("y_num_col_dims", 1)))
    elif name in ("addmm", "addmv", "baddbmm"):
        depth = _dim(_pick(op.inputs, 1, "X"), -1)
    elif name == "addbmm":
        depth = _dim(op.input_vars[1], 0) * _dim(op.input_vars[1], -1)
    elif name == "bilinear":
        depth = _dim(op.input_vars[0], -1) * _dim(op.input_vars[1], -1)
    elif name == "tensordot":
        # Each contracted axis is in both operands, and each other axis is in the result.
        left, right = map(_size, op.input_vars[:2])
        depth = round((left * right / max(_size(_result(op)), 1)) ** 0.5)
    else:
        flipped = any(map(attrs.get, ("transA", "trans_x", "transpose_X", "transpose_x")))
        depth = _dim(_first(op), -2 if flipped and len(_first(op).shape or ()) > 1 else -1)
    return 2 * depth * _size(_result(op))


def _einsum(op: Op) -> int:
    if len(op.input_vars) == 1:
        return 0 if _size(_first(op)) == _size(_result(op)) else _size(_first(op))
    return _known(einsum_flops(str(op.attrs["equation"]), _operand_shapes(op)))


def _conv(op: Op) -> int:
    weight = _pick(op.inputs, 1, "Filter", "filter", "w")
    transposed = "transpose" in family(op.type) or op.attrs.get("transposed")
    axis = op.attrs["dimension_numbers"]["rhs_spec"][0] if "dimension_numbers" in op.attrs else 0
    depth = _size(weight) // max(_dim(weight, axis), 1)
    return 2 * depth * _size(_first(op) if transposed else _result(op))


def _attention(op: Op) -> int:
    name = family(op.type)
    if name in _FUSED_MATRICES:
        tokens = _first(op)  # Batch first, and attending to themselves.
        matrices = [var for var in op.input_vars if len(var.shape or ()) == 2]
        weights = sum(map(_size, matrices[: _FUSED_MATRICES[name]]))
        return 2 * _dim(tokens, 0) * _dim(tokens, 1) * weights + 4 * _size(tokens) * _dim(tokens, 1)
    query, key, value = (op.input_vars[position] for position in range(3))
    if name == "multiheadattentionforward":
        projections = (2 * _size(query) + _size(key) + _size(value)) * _dim(query, -1)
        return 2 * (projections + 2 * _size(query) * _dim(key, 0))
    is_plain_onnx = name == "attention" and "Q" in op.inputs and not op.inputs.get("past_key")
    if name.startswith("scaleddotproduct") or is_plain_onnx:
        # Paddle's operands have the sequence before the heads.
        keys = _dim(key, 1 if "q" in op.inputs else -2)
        return 2 * keys * (_size(query) + _size(_result(op)))
    raise _Unknown


def _recurrent(op: Op) -> int:
    matrices = [
        var
        for slot, members in op.inputs.items()
        if slot[:1] in ("w", "W") or slot in ("R", "params")
        for var in members
        if var.shape is None or len(var.shape) > 1
    ]
    if not matrices:
        raise _Unknown
    steps = _size(_first(op)) // max(_dim(_first(op), -1), 1)
    return 2 * steps * sum(map(_size, matrices))


def _control(op: Op) -> int:
    """What the op adds to the ops of its bodies, which count once by themselves."""
    name = family(op.type)
    if name == "scan":
        body = sum(map(_flops_with_bodies, op.blocks[0].ops))
        return max(int(op.attrs["length"]) - 1, 0) * body
    if name in ("cond", "conditionalblock", "if", "loop", "recurrent", "while", "whileloop"):
        raise _Unknown  # How often a body runs depends on the data.
    return 0


def _flops_with_bodies(op: Op) -> int:
    return _flops(op) + sum(_flops_with_bodies(inner) for body in op.blocks for inner in body.ops)


def _per_result(op: Op) -> int:
    name = family(op.type)
    if "dropout" in name and _is_inference(op):
        return 0
    # These touch one element for each update, however large the result is.
    if name == "indexadd":
        return _size(_pick(op.inputs, 2, "AddValue"))
    if name in ("scatteradd", "scatterreduce"):
        return _size(_pick(op.inputs, 2, "index"))  # JAX has its updates third.
    return _size(_result(op))


def _is_inference(op: Op) -> bool:
    return op.attrs.get("training", op.attrs.get("train")) is False


def _per_operand(op: Op) -> int:
    return _size(_first(op))


_FORMULAS: dict[Kind, Callable[[Op], int]] = {
    "linear": _linear,
    "conv": _conv,
    "attention": _attention,
    "recurrent": _recurrent,
    "control": _control,
    "embedding": lambda op: 0,
    "norm": _per_result,
    "activation": _per_result,
    "elementwise": _per_result,
    "pool": _per_operand,
    "reduce": _per_operand,
    "loss": _per_operand,
}
