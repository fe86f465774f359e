"""How a format describes an op that does all of attention at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbviz.errors import NbvizError
from nbviz.ir import Op, Var
from nbviz.tensors import as_array

Array = NDArray[Any]


class Operands(NamedTuple):
    """Each array is batch × head × position × feature. Keys may have fewer heads."""

    query: Array
    key: Array
    value: Array
    bias: Array | float = 0.0
    """Added to the scaled scores, with −inf where a key is masked."""
    scale: float | None = None
    softcap: float = 0.0
    to_result: Callable[[Array], Array] | None = None
    """From the weighted values to the op's first result, unless dropout lies between."""


class FusedAttention(NamedTuple):
    shape: tuple[int, ...]
    """Of the probabilities."""
    queries: tuple[Var, int]
    """An operand, and its axis that has the queries."""
    keys: tuple[Var, int]
    operands: Callable[[], Operands]


def values_of(var: Var) -> Array:
    if var.read is None:
        raise NbvizError(f'no copy of {var.name} was kept; trace with values="full"')
    array = as_array(var.read())
    is_narrow = "float" in array.dtype.name and array.dtype.itemsize < 4
    return array.astype(np.float32) if is_narrow else array


def operand(op: Op, slot: str) -> Array | None:
    return values_of(op.inputs[slot][0]) if op.inputs.get(slot) else None


def masking(allowed: Array) -> Array:
    return np.where(allowed, np.float32(0), np.float32(-np.inf))


def causal(queries: int, keys: int, past: int = 0) -> Array:
    return masking(np.tri(queries, keys, past, dtype=bool))


def split_heads(array: Array, heads: int) -> Array:
    """From batch × position × features."""
    return array.reshape(*array.shape[:2], heads, -1).swapaxes(1, 2)


def merge_heads(array: Array) -> Array:
    return array.swapaxes(1, 2).reshape(len(array), array.shape[2], -1)
