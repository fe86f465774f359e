"""numpy arrays, with the dtypes of ml_dtypes."""

from functools import lru_cache
from typing import Any

import numpy as np

from nbviz.tensors.dtypes import kind_of
from nbviz.tensors.source import Array, Info, Source


def adapt(x: Array) -> Source:
    cls = type(x)
    kind = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
    info = Info(kind, _dtype_name(x.dtype), x.shape, x.nbytes)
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


@lru_cache(maxsize=256)
def _dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.name if kind_of(dtype) else str(dtype)
