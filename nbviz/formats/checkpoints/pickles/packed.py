"""PyTorch's quantised and sparse tensors, read as the numbers that they stand for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nbviz.formats.checkpoints.checkpoint import Weight
from nbviz.formats.checkpoints.weights import MOST_INVENTED, Decoder, checked_shape, without_values
from nbviz.formats.files.damage import damaged
from nbviz.tensors.source import Array
from nbviz.tensors.stored import Packing, StoredArray


def dequantised(codes: Weight, scheme: list[Any], decoder: Decoder) -> Weight:
    if not isinstance(codes, StoredArray):
        return codes
    across = [1] * len(codes.shape)
    match scheme:
        case [float() as scale, int() as zero]:
            form = "one scale"
        case [StoredArray() as scale, StoredArray() as zero, int(axis)] if 0 <= axis < len(
            across
        ) and scale.shape == zero.shape == (codes.shape[axis],):
            form, across[axis] = "a scale for each channel", codes.shape[axis]
        case _:
            return without_values("its quantisation is unknown", codes.dtype.name, codes.shape)

    def spread(value: Any) -> Array:
        return np.asarray(value() if callable(value) else value, np.float32).reshape(across)

    def decode() -> Array:
        with np.errstate(all="ignore"):
            return np.asarray((codes().astype(np.float32) - spread(zero)) * spread(scale))

    packing = Packing(codes.dtype.name, f"{codes.dtype.name} with {form}", codes.nbytes)
    return decoder.array(decode, codes.shape, np.dtype(np.float32), packing)


def densified(layout: str, parts: Any, decoder: Decoder) -> Weight:
    form = layout.removeprefix("torch.sparse_")
    match parts:
        case [StoredArray() as places, StoredArray() as values, list(sizes), *_]:
            indices = [places]
        case [StoredArray() as starts, StoredArray() as places, StoredArray() as values, sizes]:
            indices = [starts, places]
        case _:
            raise damaged("a sparse tensor lacks its indices or values")
    shape = checked_shape(sizes)
    nbytes = sum(part.nbytes for part in (*indices, values))
    is_known = form == "coo" or (form in ("csr", "csc") and len(shape) == len(indices) == 2)
    if not is_known or math.prod(shape) > MOST_INVENTED:
        return without_values("it is sparse, and is not read", values.dtype.name, shape, nbytes)

    def decode() -> Array:
        dense = np.zeros(shape, values.dtype)
        try:
            np.add.at(dense, _coordinates(form, [part() for part in indices]), values())
        except (IndexError, TypeError, ValueError):
            raise damaged("a sparse tensor has impossible indices") from None
        return dense

    packing = Packing(values.dtype.name, f"sparse {form.upper()}", nbytes)
    return decoder.array(decode, shape, values.dtype, packing)


def _coordinates(form: str, indices: list[Array]) -> tuple[Array, ...]:
    if form == "coo":
        return tuple(indices[0])
    starts, places = indices
    lines = np.searchsorted(starts, np.arange(len(places)), "right") - 1
    return (lines, places) if form == "csr" else (places, lines)
