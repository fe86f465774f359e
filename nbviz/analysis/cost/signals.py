"""The FLOPs of interpolation and of Fourier transforms."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod
from typing import Any

from nbviz.analysis.cost.operands import Unknown, dim, dims, first, known, rank, result, size
from nbviz.ir import Op
from nbviz.ir.dialect import family

_TAPS = {"cubic": 4, "linear": 2}
"""How many neighbours make an element, along each axis."""
_NUMBERED_MODES = ("linear", "nearest", "cubic")


def _settings(op: Op) -> dict[str, Any]:
    return {**(op.defaults or {}), **op.attrs}


def resample(op: Op) -> int:
    attrs = _settings(op)
    mode = attrs.get("interp_method", attrs.get("mode", family(op.type)))
    mode = attrs.get("interpolation", mode)
    if "grid" in family(op.type) and not isinstance(attrs.get("mode"), str):
        mode = _NUMBERED_MODES[attrs.get("interpolation_mode", 0)]
    if mode == "area":
        return size(first(op))
    if attrs.keys() & {"mode", "interpolation"} and not any(
        name in mode for name in _NUMBERED_MODES
    ):
        raise Unknown
    taps = next((count for name, count in _TAPS.items() if name in mode), 0)
    return 2 * int(taps ** max(rank(result(op)) - 2, 1)) * size(result(op)) if taps else 0


def _transform(elements: int, lengths: Iterable[int]) -> int:
    """As XLA counts one axis: four multiply-adds for each element in each halving."""
    return 8 * elements * sum(max(length.bit_length() - 1, 0) for length in lengths)


def _along(op: Op, axes: Iterable[int]) -> int:
    """Half of a real signal's spectrum is left out, so the sizes are those of the signal."""
    source = first(op)
    is_real = "complex" not in (source.dtype or "")
    shape, axes = list(dims(result(op))), list(axes)
    if is_real and shape[axes[-1]] != dim(source, axes[-1]):
        asked = op.attrs.get("n") or (op.attrs.get("s") or [0])[-1]
        whole = asked if asked > 0 else dim(source, axes[-1])
        shape[axes[-1]] = max(whole, shape[axes[-1]])
    return _transform(prod(shape), (shape[axis] for axis in axes))


def fft(op: Op, default_count: int = 1) -> int:
    """Along the axes that the op names, or else its last few."""
    axes = op.attrs.get("dim", op.attrs.get("axes"))
    if axes is None:
        lengths = op.attrs.get("fft_lengths") or op.attrs.get("s") or range(default_count)
        axes = range(-len(lengths), 0)
    return _along(op, [axes] if isinstance(axes, int) else axes)


def fft_of_all_axes(op: Op) -> int:
    return fft(op, rank(first(op)))


def dft(op: Op) -> int:
    """ONNX keeps the two parts of a number along a last axis, and may name the axis in a tensor."""
    axis = _settings(op).get("axis", -2)
    for var in op.inputs.get("axis", ()):
        (axis,) = known(getattr(var.origin, "values", None))
    shape = list(dims(result(op)))
    if op.attrs.get("onesided") and not op.attrs.get("inverse"):
        shape[axis] = max(shape[axis], min(dim(first(op), axis), 2 * shape[axis] - 1))
    return _transform(prod(shape[:-1]), [shape[axis]])


def stft(op: Op) -> int:
    if "signal" in op.inputs:  # ONNX's
        *frames, bins, _ = dims(result(op))
        length = 2 * (bins - 1) if op.attrs.get("onesided", 1) else bins
        return _transform(prod(frames) * length, [length])
    spectrum = first(op) if family(op.type) == "istft" else result(op)
    *batch, _, count = dims(spectrum)[: None if "complex" in (spectrum.dtype or "") else -1]
    length = abs(int(op.attrs["n_fft"]))
    return _transform(prod(batch) * count * length, [length])
