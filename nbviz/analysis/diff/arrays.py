"""What is at hand of a `Var`'s values: all its elements, or a sketch."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from nbviz.errors import NbvizError
from nbviz.ir import Var
from nbviz.tensors import Summary
from nbviz.tensors.adapters import open_tensor
from nbviz.tensors.dtypes import kind_of
from nbviz.tensors.source import Index, Values, read
from nbviz.tensors.stats.sketch import Sketch, sketch_of

Axes = Index | None
"""The order of one tensor's long axes that gives the other's layout. `None` for the same order."""


def real(var: Var) -> Var:
    """The value itself or, if it is quantised, what its codes stand for."""
    return var.dequantized or var


def long_axes(shape: tuple[object, ...] | None) -> Index:
    return tuple(dim for dim in shape or () if isinstance(dim, int) and dim != 1)


def stored_elements(var: Var) -> Values | None:
    if var.read is None:
        return None
    try:
        if type(array := var.read()) is np.ndarray:
            return array
        source = open_tensor(array)
    except NbvizError:
        return None
    return None if source.scattered else source.values


def recorded_sketch(var: Var) -> Sketch | None:
    return var.summary.sketch if var.is_summarized and var.summary else None


def sketched(var: Var) -> Summary | None:
    """The summary of a stored weight has no sketch until one is needed."""
    summary = var.summary
    if summary is None or summary.sketch is not None or var.measurement:
        return summary
    return replace(summary, sketch=Sketches()[var])


def elements(var: Var) -> Values | None:
    sketch = recorded_sketch(var)
    return sketch.elements if sketch and sketch.elements is not None else stored_elements(var)


def has_elements(var: Var) -> bool:
    """Whether `elements` is worth asking, which may read a file."""
    sketch = recorded_sketch(var)
    return var.read is not None or (sketch is not None and sketch.elements is not None)


def aligned(values: Values, axes: Axes, shape: Index) -> Values:
    """The values in the layout and shape of their counterpart."""
    if axes is None and values.shape == shape:
        return values
    whole = read(values, tuple(slice(0, dim) for dim in values.shape))
    return (whole if axes is None else whole.squeeze().transpose(axes)).reshape(shape)


class Sketches(dict[Var, Sketch | None]):
    """The sketch of each value's real numbers. A stored weight is read when it is asked for."""

    def __missing__(self, var: Var) -> Sketch | None:
        sketch = recorded_sketch(real(var))
        values = None if sketch else stored_elements(real(var))
        has_numbers = not isinstance(values, np.ndarray) or kind_of(values.dtype)
        if values is not None and has_numbers and math.prod(values.shape):
            sketch = sketch_of(values)
        self[var] = sketch
        return sketch


def is_one_live_array(before: Var, after: Var, arrays: tuple[Values, Values]) -> bool:
    """Whether both read one array that can change, so that their agreeing would mean nothing."""
    first, second = before.read, after.read
    if first is None or second is None:
        return False
    if isinstance(first, partial) and isinstance(second, partial):
        # These readers copy on each call, so only their source can tell.
        return first.func is second.func and all(
            a is b or (isinstance(a, str) and a == b)
            for a, b in zip(first.args, second.args, strict=False)
        )
    old, new = arrays
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        is_one = old.ctypes.data == new.ctypes.data and old.strides == new.strides
    else:
        is_one = first() is second()
    # JAX's arrays, which have `at`, never change.
    return is_one and old.shape == new.shape and 0 not in old.shape and not hasattr(first(), "at")
