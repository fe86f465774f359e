"""What the codes of a quantised tensor stand for. In ONNX, only the ops around it tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbviz.errors import NbvizError
from nbviz.ir import Op, Program, Var

_REAL = ("float16", "bfloat16", "float32", "float64")
_MOVING = frozenset(
    {"Flatten", "Gather", "Identity", "MaxPool", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
)
"""Ops whose result has the scale of their first input."""


class Scheme(NamedTuple):
    """A value is `(code − zero point) × scale`."""

    scales: tuple[Var, ...]
    """The scale is their product."""
    zero_point: Var | None
    axis: int = -1
    block_size: int = 0

    def dequantize(self, codes: NDArray[Any]) -> NDArray[Any]:
        real = codes.astype(np.float32)
        if self.zero_point is not None:
            real -= self._spread(self.zero_point, codes.shape)
        for scale in self.scales:
            real *= self._spread(scale, codes.shape)
        return real

    @property
    def is_stored(self) -> bool:
        return all(var.stored for var in (*self.scales, self.zero_point) if var)

    def _spread(self, var: Var, shape: tuple[int, ...]) -> NDArray[Any]:
        numbers = _read(var).astype(np.float32)
        if numbers.size == 1:
            return numbers.reshape(())
        if self.block_size:
            return numbers.take(np.arange(shape[self.axis]) // self.block_size, self.axis)
        if numbers.ndim > 1:  # For each direction of an LSTM, or each matrix of a batch.
            return numbers.reshape(*shape[:-2], 1, -1)
        return np.moveaxis(numbers.reshape(-1, *[1] * (len(shape) - 1)), 0, self.axis)


def find_quantized(program: Program) -> None:
    """Give each quantised weight its `dequantized` twin."""
    weights = [var for var in program.parameters if var.dtype not in _REAL and var.stored]
    readers: dict[Var, list[tuple[Op, str]]] = defaultdict(list)
    for op in program.ops if weights else ():
        for slot, members in op.inputs.items():
            for var in members:
                readers[var].append((op, slot))
    for var in weights:
        dequantize: Callable[[NDArray[Any]], NDArray[Any]] | None = None
        scheme = None
        if packed := next((op for op, _ in readers[var] if op.type == "MatMulNBits"), None):
            dequantize = partial(_in_blocks, packed) if var.storage else None
        elif (scheme := _scheme_of(var, readers)) and scheme.is_stored:
            dequantize = scheme.dequantize
        if dequantize:
            read = partial(_dequantized, var.name, var.stored, dequantize)
            var.dequantized = Var(
                var.name, var.shape, "float32", role=var.role, read=read, origin=scheme
            )


def result_scheme(op: Op, known: dict[Var, Scheme]) -> Scheme | None:
    """Of an op's first result, if that is quantised with one stored scale."""
    if op.type in _MOVING and op.input_vars:
        real = (source := op.input_vars[0]).dequantized
        scheme: Scheme | None = known.get(source) or (real.origin if real else None)
    else:
        schemes = (_named(op, name) for name in ("z", "y", "c") if op.type.startswith("Q"))
        scheme = next(filter(None, schemes), None)
    return (
        scheme if scheme and scheme.is_stored and [v.size for v in scheme.scales] == [1] else None
    )


def _scheme_of(var: Var, readers: dict[Var, list[tuple[Op, str]]]) -> Scheme | None:
    for op, slot in readers[var]:
        if op.type in _MOVING and op.output_vars and slot == next(iter(op.inputs)):
            later = (_read_as(*use, readers) for use in readers[op.output_vars[0]])
            scheme = next((s for s in later if s and all(v.size == 1 for v in s.scales)), None)
        else:
            scheme = _read_as(op, slot, readers)
        if scheme:
            return scheme
    return None


def _read_as(op: Op, slot: str, readers: dict[Var, list[tuple[Op, str]]]) -> Scheme | None:
    if (op.type, slot) in (("QLinearConv", "B"), ("QGemm", "C")):
        names = "xw" if op.type == "QLinearConv" else "ab"
        scales = tuple(filter(None, (_operand(op, f"{name}_scale") for name in names)))
        return Scheme(scales, None)
    if op.type in ("MatMulInteger", "ConvInteger"):
        both = _applied_scales(op, readers)
        zero_point = _operand(op, f"{slot}_zero_point")
        scale = tuple(both[:1] if slot == next(iter(op.inputs)) else both[1:])
        return Scheme(scale, zero_point, 0 if op.type == "ConvInteger" else -1) if scale else None
    scheme = _named(op, slot.removesuffix("_quant"))
    if scheme and op.type == "DequantizeLinear":
        return scheme._replace(
            axis=op.attrs.get("axis", 1), block_size=op.attrs.get("block_size", 0)
        )
    is_by_rows = op.type == "QLinearConv" or op.attrs.get("transB")
    return scheme._replace(axis=0) if scheme and is_by_rows else scheme


def _applied_scales(product: Op, readers: dict[Var, list[tuple[Op, str]]]) -> list[Var]:
    """An integer product is cast, and then multiplied by the product of its factors' scales."""
    op: Op | None = product
    for wanted in ("Cast", "Mul"):
        results = op.output_vars[:1] if op else []
        op = next((r for var in results for r, _ in readers[var] if r.type == wanted), None)
    makers = (var.producer for var in op.input_vars) if op else ()
    return next((maker.input_vars for maker in makers if maker and maker.type == "Mul"), [])


def _in_blocks(op: Op, codes: NDArray[Any]) -> NDArray[Any]:
    """For MatMulNBits, whose zero points are packed as its weights are."""
    bits, rows = op.attrs.get("bits", 4), len(codes)
    blocks = np.arange(codes.shape[1]) // op.attrs.get("block_size", 0)
    if group := _operand(op, "g_idx"):
        blocks = _read(group)
    zeros = np.full((rows, blocks.max() + 1), 2 ** (bits - 1))
    if zero_points := _operand(op, "zero_points"):
        zeros = _read(zero_points).reshape(rows, -1)
        if zeros.dtype == np.uint8:
            shifts = np.arange(0, 8, bits, dtype=np.uint8)
            zeros = (zeros[..., None] >> shifts & 2**bits - 1).reshape(rows, -1)
    scales = _read(_operand(op, "scales")).reshape(rows, -1).astype(np.float32)
    real: NDArray[Any] = codes.astype(np.float32) - zeros.astype(np.float32)[:, blocks]
    real *= scales[:, blocks]
    return real


def _dequantized(name: str, read: Any, dequantize: Callable[[Any], Any]) -> Any:
    try:
        with np.errstate(all="ignore"):
            return dequantize(np.asarray(read()))
    except (ValueError, IndexError, TypeError) as error:
        raise NbvizError(f"the scales of {name} do not fit it: {error}") from error


def _named(op: Op, name: str) -> Scheme | None:
    scale = _operand(op, f"{name}_scale")
    return Scheme((scale,), _operand(op, f"{name}_zero_point")) if scale else None


def _operand(op: Op, name: str) -> Var | None:
    """Ops do not agree on the case of these names."""
    slots = (members for slot, members in op.inputs.items() if slot.lower() == name.lower())
    return next((members[0] for members in slots if members), None)


def _read(var: Var | None) -> NDArray[Any]:
    if var is None or var.stored is None:
        raise NbvizError("the model does not store a scale that it needs")
    return np.asarray(var.stored())
