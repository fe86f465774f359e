"""Weights that onnxruntime's ops keep several to a byte, in a `uint8` tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.ir import Op, Storage, Var
from nbviz.tensors.dtypes import dtype_named


def unpack(var: Var, op: Op, slot: str) -> None:
    """If `op` reads `var` as packed, give `var` the shape, type and values of what it holds."""
    nbytes, stored_shape = var.nbytes, var.origin.shape
    if var.dtype != "uint8" or not nbytes:
        return
    shape: tuple[int, ...] | None
    match op.type, slot, op.attrs:
        case "MatMulNBits" | "MatMulBnb4", "B", {"N": int(width), "K": int(depth)}:
            bits, shape = op.attrs.get("bits", 4), (width, depth)
        case "GatherBlockQuantized", "data", attrs:
            bits, shape = attrs.get("bits", 4), None
        case "QMoE", _, attrs if slot.endswith("experts_weights"):
            bits = attrs.get(f"{slot[:3]}_expert_weight_bits", attrs.get("expert_weight_bits", 4))
            shape = None
        case _:
            return
    if type(bits) is not int or bits not in (2, 4, 8):
        return
    whole = shape or (*stored_shape[:-1], stored_shape[-1] * 8 // bits)
    # MatMulNBits pads each row to whole blocks. The others pad only their end.
    rows = whole[0] if op.type == "MatMulNBits" else 1
    if min(whole) < 1 or nbytes % rows or math.prod(whole) * bits > 8 * nbytes:
        return
    var.shape, var.dtype = whole, f"uint{bits}"
    var.storage = Storage(f"{bits}-bit codes, packed", nbytes)
    if var.read is not None:
        shifts = range(0, 8, bits)[:: -1 if op.type == "MatMulBnb4" else 1]
        var.stored = partial(_codes, var.read, shifts, rows, whole)


def _codes(read: Callable[[], Any], shifts: range, rows: int, shape: Any) -> NDArray[Any]:
    bits = abs(shifts.step)
    codes = (read().reshape(rows, -1, 1) >> np.array(shifts, np.uint8)) & (2**bits - 1)
    unpadded: NDArray[Any] = codes.reshape(rows, -1)[:, : math.prod(shape) // rows]
    return unpadded.reshape(shape).astype(dtype_named(f"uint{bits}"))
