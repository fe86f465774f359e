"""Between integer codes and the real numbers that they stand for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.formats.files.conventions import shortest_float32
from nbviz.formats.files.stored import FileError
from nbviz.formats.tflite.records import Affine
from nbviz.ir import Var

_MISFIT = "its scales do not fit its shape and type"


def dequantize(codes: NDArray[Any], scheme: Affine) -> NDArray[np.float32]:
    scale, zero_point = _along_axis(scheme, codes.shape)
    return _real(codes, scale, zero_point)


def dequantize_blocks(
    codes: NDArray[Any], block_shape: tuple[int, ...], *tables: NDArray[Any]
) -> NDArray[np.float32]:
    """`tables` are the scales, and any zero points."""
    block = (1,) * (codes.ndim - len(block_shape)) + block_shape
    if len(block) != codes.ndim or min(block) < 1:
        raise FileError(_MISFIT)
    counts = [-(-size // step) for size, step in zip(codes.shape, block, strict=True)]
    if any(table.size != math.prod(counts) or table.dtype == object for table in tables):
        raise FileError(_MISFIT)
    places = np.ix_(*(np.arange(n) // step for n, step in zip(codes.shape, block, strict=True)))
    return _real(codes, *(table.reshape(counts)[places] for table in tables))


def quantize(real: NDArray[Any], scheme: Affine, dtype: str) -> NDArray[Any]:
    """As the op QUANTIZE does it: halves round away from zero, and the rest is clipped."""
    scale, zero_point = _along_axis(scheme, real.shape)
    steps = (real.astype(np.float32) / scale).astype(np.float64)
    rounded = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
    limits = np.iinfo(dtype)
    codes: NDArray[Any] = np.clip(rounded, limits.min, limits.max).astype(dtype)
    return codes


def attributes(slot: str, var: Var) -> dict[str, Any]:
    """The scale and the zero point of an op's operand. Several of them are a tensor."""
    scheme = var.origin.quantization
    if not isinstance(scheme, Affine):
        return {}
    found: dict[str, Any] = {}
    for name, numbers in (("scale", scheme.scale), ("zero_point", scheme.zero_point)):
        if numbers.size > 1 and (name == "scale" or numbers.any()):
            found[f"{slot}_{name}"] = Var(
                f"{var.name}:{name}",
                numbers.shape,
                numbers.dtype.name,
                role="constant",
                read=numbers.copy,
            )
        elif numbers.size == 1:
            number = numbers.item()
            found[f"{slot}_{name}"] = shortest_float32(number) if name == "scale" else number
    return found


def _along_axis(scheme: Affine, shape: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    scale, zero_point = scheme.scale, scheme.zero_point if scheme.zero_point.size else np.zeros(1)
    # Converters have given a bias the axis of its filter.
    axis = 0 if len(shape) == 1 else scheme.axis
    fitting = {1, shape[axis]} if 0 <= axis < len(shape) else {1}
    if not {scale.size, zero_point.size} <= fitting:
        raise FileError(_MISFIT)
    layout = [-1 if at == axis else 1 for at in range(len(shape))]
    return scale.reshape(layout), zero_point.reshape(layout)


def _real(codes: NDArray[Any], scale: NDArray[Any], zero_point: Any = 0) -> NDArray[np.float32]:
    if codes.dtype.kind in "Oc":
        raise FileError(_MISFIT)
    wide = np.float64 if codes.dtype.itemsize > 2 else np.float32
    with np.errstate(all="ignore"):
        real = (codes.astype(wide) - np.asarray(zero_point).astype(wide)) * scale.astype(wide)
        return np.asarray(real, np.float32)
