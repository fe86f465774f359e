"""numpy arrays, with the dtypes of ml_dtypes."""

import numpy as np

from nbviz.tensors.dtypes import describe
from nbviz.tensors.source import Array, Source


def adapt(x: Array) -> Source:
    cls = type(x)
    info = describe(cls, x.dtype, x.shape)
    if info.absent:
        return Source(info, own_repr=x.__repr__)
    if cls is np.ndarray:
        return Source(info, x)
    if isinstance(x, np.ma.MaskedArray):
        plain = np.ma.MaskedArray(np.asarray(x), np.ma.getmask(x))
        return Source(info, plain, own_repr=x.__repr__)
    return Source(info, np.asarray(x))
