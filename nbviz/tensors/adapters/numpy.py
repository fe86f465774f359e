"""numpy arrays, with the dtypes of ml_dtypes."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from nbviz.tensors.dtypes import kind_of
from nbviz.tensors.source import Array, Index, Info, Source


def adapt(x: Array) -> Source:
    cls = type(x)
    info = describe(cls, x.dtype, x.shape)
    if kind_of(x.dtype) is None:
        info.absent = "Its values are not numbers."
        return Source(info, own_repr=x.__repr__)
    if x.dtype.char in "gG":
        info.note = "Statistics are of the values rounded to float64."
    if cls is np.ndarray:
        return Source(info, x)
    if isinstance(x, np.ma.MaskedArray):
        plain = np.ma.MaskedArray(np.asarray(x), np.ma.getmask(x))
        return Source(info, plain, own_repr=x.__repr__)
    return Source(info, np.asarray(x))


def describe(cls: type, dtype: np.dtype[Any], shape: Index) -> Info:
    kind = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
    return Info(kind, _dtype_name(dtype), shape, math.prod(shape) * dtype.itemsize)


@lru_cache(maxsize=256)
def _dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.name if kind_of(dtype) else str(dtype)
