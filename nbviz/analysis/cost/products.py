"""The FLOPs of matrix products, convolutions and recurrent layers."""

from __future__ import annotations

import re
from math import prod

from nbviz.analysis.cost.contraction import chain_flops, einsum_flops
from nbviz.analysis.cost.operands import (
    Unknown,
    dim,
    dims,
    entries,
    first,
    known,
    named,
    pick,
    rank,
    result,
    rows,
    size,
    unlisted,
)
from nbviz.ir import Op, Var
from nbviz.ir.dialect import family

_RECURRENT_WEIGHTS = re.compile(
    r"(?:[wW].*|R|params|.*_weights|.*kernel)(?<!_scale)(?<!_zero_point)"
)
_KERNEL = re.compile(r"filter|weights|.*kernel")


def _product(op: Op, depth: int, *factors: Var) -> int:
    """`depth` multiply-adds for each element of the result, less a sparse factor's zeros."""
    flops = 2 * depth * size(result(op))
    for var in factors:
        if var.storage is not None and flops:
            flops = flops * entries(var) // size(var)
    return flops


def matmul(op: Op) -> int:
    left, axis = first(op), -1
    if any(map(op.attrs.get, ("transA", "trans_x", "transpose_X", "transpose_x", "adj_x"))):
        axis = 0 if op.attrs.get("transBatchA") or rank(left) == 1 else -2
    return _product(op, dim(left, axis), *op.input_vars[:2])


def reflected_product(op: Op) -> int:
    return _product(op, dim(op.input_vars[1], -1), *op.input_vars)


def added_product(op: Op) -> int:
    return _product(op, dim(pick(op.inputs, 1, "X"), -1), *op.input_vars[1:3])


def summed_products(op: Op) -> int:
    return _product(op, dim(op.input_vars[1], 0) * dim(op.input_vars[1], -1))


def flattened_product(op: Op) -> int:
    weight = pick(op.inputs, 1, "Y", "W")
    return _product(op, prod(dims(weight)[: op.attrs.get("y_num_col_dims", 1)]))


def bilinear(op: Op) -> int:
    return _product(op, dim(op.input_vars[0], -1) * dim(op.input_vars[1], -1))


def dot_general(op: Op) -> int:
    (axes, _), _ = op.attrs["dimension_numbers"]
    return _product(op, prod(dim(first(op), axis) for axis in axes))


def tensordot(op: Op) -> int:
    # Each contracted axis is in both operands, and each other axis is in the result.
    left, right = map(size, op.input_vars[:2])
    return _product(op, round((left * right / max(size(result(op)), 1)) ** 0.5))


def matrix_power(op: Op) -> int:
    power = abs(int(op.attrs["n"]))  # By repeated squaring.
    return _product(op, max(power.bit_length() + power.bit_count() - 2, 0) * dim(first(op), -1))


def chain(op: Op) -> int:
    return known(chain_flops(tuple(map(dims, unlisted(op.input_vars)))))


def einsum(op: Op) -> int:
    operands = [var for var in unlisted(op.input_vars) if var not in op.inputs.get("bias", ())]
    if len(operands) == 1:
        return 0 if size(operands[0]) == size(result(op)) else size(operands[0])
    return known(einsum_flops(str(op.attrs["equation"]), tuple(map(dims, operands))))


def experts(op: Op) -> int:
    """Each token passes through `k` of the experts."""
    stacks = [slot[0] for name, slot in op.inputs.items() if slot and "experts_weights" in name]
    if not stacks:
        raise Unknown
    one_expert = sum(prod(dims(stack)[1:]) for stack in stacks)
    return 2 * rows(first(op)) * abs(int(op.attrs.get("k", 1))) * one_expert


def conv(op: Op) -> int:
    attrs = op.attrs
    weight = named(op.inputs, "weight") or pick(op.inputs, 1, "Filter", "filter", "w")
    axes = attrs["dimension_numbers"]["rhs_spec"] if "dimension_numbers" in attrs else (0, 1)
    if max(attrs.get("lhs_dilation") or [1]) > 1:
        # JAX transposes by spreading the input out, and the zeros between cost nothing.
        groups = int(attrs["feature_group_count"] * attrs["batch_group_count"])
        skipped = dim(weight, axes[1]) * groups * int(prod(attrs["window_strides"]))
        return 2 * size(first(op)) * size(weight) // max(skipped, 1)
    transposed = "transpose" in family(op.type) or attrs.get("transposed")
    depth = size(weight) // max(dim(weight, axes[0]), 1)
    return 2 * depth * size(first(op) if transposed else result(op))


def kernels(op: Op) -> list[Var]:
    found = [var for name, slot in op.inputs.items() if _KERNEL.fullmatch(name) for var in slot]
    return known(found or None)


def weights_at_each_place(op: Op) -> int:
    """Each weight is used once at each place of the result, or if transposed of the input."""
    var = pick(op.inputs, 0, "input") if "transpose" in family(op.type) else result(op)
    channels = dim(var, 1 if op.attrs.get("data_format") == "channels_first" else -1)
    return 2 * size(var) // max(channels, 1) * sum(map(entries, kernels(op)))


def recurrent(op: Op) -> int:
    slots = (members for name, members in op.inputs.items() if _RECURRENT_WEIGHTS.fullmatch(name))
    matrices = [var for members in slots for var in unlisted(members) if rank(var) > 1]
    if not matrices:
        raise Unknown
    return 2 * rows(first(op)) * sum(map(size, matrices))
