"""Follow shapes through the ops that compute with them.

Exporters write `x.view(batch, -1, 64)` as Shape, Gather, Unsqueeze, Concat and Reshape. ONNX's
own inference loses track there in many opsets, and with it every shape further on.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import starmap, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from nbviz.formats.onnx.facts import MAX_VALUES, Fact, Shape
from nbviz.ir import Dim

Inputs = Sequence[Fact | None]
Attrs = dict[str, Any]

_TO_THE_END = 2**31 - 1
_FOLLOWED: dict[int | bytes, int] = {
    TensorProto.INT64: 2**63,
    TensorProto.INT32: 2**31,
    TensorProto.FLOAT: 2**63,
}
"""The types in which exporters compute sizes, each with the bound of its numbers."""


def size(shape: Shape | None) -> int | None:
    sizes = [dim for dim in shape or () if isinstance(dim, int)]
    return math.prod(sizes) if shape is not None and len(sizes) == len(shape) else None


def _array(fact: Any) -> NDArray[Any]:
    """The elements, with `None` for each unknown one. Raises unless the tensor is small."""
    count = size(fact.shape)
    if count is None or count > MAX_VALUES:
        raise ValueError("not a small tensor")
    return np.array(fact.values or [None] * count, object).reshape(fact.shape)


def _dims(fact: Any) -> list[Any]:
    return list(_array(fact).ravel())


def _operand(inputs: Any, position: int, attr: Any = None) -> Any:
    """An optional list of numbers that was an attribute in earlier opsets."""
    return _dims(inputs[position]) if position < len(inputs) and inputs[position] else attr


def _reshape(inputs: Any, attrs: Attrs) -> list[Dim]:
    source, target = inputs[0].shape, _operand(inputs, 1, attrs.get("shape"))
    if not attrs.get("allowzero"):
        target = [source and source[axis] if dim == 0 else dim for axis, dim in enumerate(target)]
    if -1 in target:
        axis = target.index(-1)
        target[axis] = _quotient(source, target[:axis] + target[axis + 1 :])
    return list(target)


def _quotient(whole: Shape | None, part: list[Dim]) -> Dim:
    if whole is None or None in whole or None in part:
        return None
    symbols = Counter(dim for dim in whole if isinstance(dim, str))
    symbols.subtract(dim for dim in part if isinstance(dim, str))
    top, bottom = (math.prod(d for d in dims if isinstance(d, int)) for dims in (whole, part))
    left = list(symbols.elements())
    if -symbols or not bottom or top % bottom:
        return None
    if not left:
        return top // bottom
    return left[0] if len(left) == 1 and top == bottom else None


def _expand(inputs: Any, attrs: Attrs) -> list[Dim]:
    return list(broadcast(inputs[0].shape, _dims(inputs[1])))


def broadcast(first: Sequence[Dim], second: Sequence[Dim]) -> Shape:
    pairs = zip_longest(reversed(first), reversed(second), fillvalue=1)
    return tuple(starmap(_broadcast, pairs))[::-1]


def _broadcast(a: Dim, b: Dim) -> Dim:
    if a == 1 or b == 1 or a == b:
        return b if a == 1 else a
    return next((dim for dim in (a, b) if isinstance(dim, int)), None)


def _range(inputs: Any, attrs: Attrs) -> list[Dim]:
    start, limit, delta = (_dims(fact)[0] for fact in inputs)
    if (start, delta) == (0, 1) and isinstance(limit, str):
        return [limit]
    return [len(range(start, limit, delta))]


def _slices(inputs: Any, attrs: Attrs) -> dict[int, slice]:
    starts, ends = _operand(inputs, 1, attrs.get("starts")), _operand(inputs, 2, attrs.get("ends"))
    axes = _operand(inputs, 3, attrs.get("axes", range(len(starts))))
    steps = _operand(inputs, 4, [1] * len(starts))
    rank = len(inputs[0].shape)
    return {range(rank)[a]: slice(*cut) for a, *cut in zip(axes, starts, ends, steps, strict=True)}


def _sliced(dim: Dim, cut: slice) -> Dim:
    if all(isinstance(number, int) for number in (dim, cut.start, cut.stop, cut.step)):
        positions = range(dim)  # type: ignore[arg-type]
        # Unlike Python, ONNX starts a backward slice from before the start at element 0.
        return len(positions[max(cut.start, -len(positions)) : cut.stop : cut.step])
    if (cut.start, cut.step) != (0, 1):
        return None
    if isinstance(cut.stop, str):
        # `table[:n]` is how a model takes n positions from a table made for the longest input.
        return cut.stop if isinstance(dim, int) or dim == cut.stop else None
    return dim if cut.stop is not None and cut.stop >= _TO_THE_END else None


def _slice(inputs: Any, attrs: Attrs) -> list[Dim]:
    cuts = _slices(inputs, attrs)
    return [_sliced(d, cuts[axis]) if axis in cuts else d for axis, d in enumerate(inputs[0].shape)]


def _pad(inputs: Any, attrs: Attrs) -> list[Dim]:
    shape, pads = list(inputs[0].shape), _operand(inputs, 1, attrs.get("pads"))
    axes = _operand(inputs, 3, range(len(shape)))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        shape[axis] = add(add(shape[axis], before), after)
    return shape


SHAPE_RULES: dict[str, Callable[[Any, Attrs], list[Dim]]] = {
    "ConstantOfShape": lambda inputs, attrs: _dims(inputs[0]),
    "Expand": _expand,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Slice": _slice,
}


def _arithmetic(compute: Callable[[Any, Any], Any], neutral: int, commutes: bool) -> Any:
    def apply(a: Any, b: Any) -> Any:
        if isinstance(a, int | float) and isinstance(b, int | float):
            return compute(a, b)
        return a if b == neutral else b if commutes and a == neutral else None

    return apply


def _equal(a: Dim, b: Dim) -> bool | None:
    if a is None or b is None:
        return None
    if a == b or (isinstance(a, int) and isinstance(b, int)):
        return a == b
    # A symbol is a size, so it is never negative.
    return False if any(isinstance(dim, int) and dim < 0 for dim in (a, b)) else None


def _elementwise(function: Any) -> Callable[[Any, Attrs], Any]:
    return lambda inputs, attrs: np.frompyfunc(function, len(inputs), 1)(*map(_array, inputs))


def _gather(inputs: Any, attrs: Attrs) -> Any:
    return np.take(_array(inputs[0]), _array(inputs[1]).astype(np.int64), attrs.get("axis", 0))


def _slice_values(inputs: Any, attrs: Attrs) -> Any:
    cuts, array = _slices(inputs, attrs), _array(inputs[0])
    return array[tuple(cuts.get(axis, slice(None)) for axis in range(array.ndim))]


def _same_values(inputs: Any, attrs: Attrs) -> Any:
    return _array(inputs[0])


def _divide(a: Any, b: Any) -> Any:
    return a / b if isinstance(a, float) else int(Fraction(a, b))


def _rounded(rounding: Callable[[float], int]) -> Callable[[Any, Attrs], Any]:
    return _elementwise(lambda a: rounding(a) if isinstance(a, float) else a)


add = _arithmetic(operator.add, 0, commutes=True)
_multiply = _arithmetic(operator.mul, 1, commutes=True)

VALUE_RULES: dict[str, Callable[[Any, Attrs], Any]] = {
    "Add": _elementwise(add),
    "Ceil": _rounded(math.ceil),
    "Concat": lambda inputs, attrs: np.concatenate([*map(_array, inputs)], attrs["axis"]),
    "ConstantOfShape": lambda inputs, attrs: attrs["value"].origin.values * size(inputs[0].values),
    "Div": _elementwise(_arithmetic(_divide, 1, commutes=False)),
    "Equal": _elementwise(_equal),
    "Floor": _rounded(math.floor),
    "Gather": _gather,
    "Mul": _elementwise(_multiply),
    "ReduceProd": lambda inputs, attrs: reduce(_multiply, _dims(inputs[0]), 1),
    "Shape": lambda inputs, attrs: inputs[0].shape[attrs.get("start") : attrs.get("end")],
    "Size": lambda inputs, attrs: reduce(_multiply, inputs[0].shape, 1),
    "Slice": _slice_values,
    "Sub": _elementwise(_arithmetic(operator.sub, 0, commutes=False)),
    "Transpose": lambda inputs, attrs: _array(inputs[0]).transpose(attrs.get("perm")),
    "Where": _elementwise(lambda test, a, b: None if test is None else a if test else b),
    **dict.fromkeys(("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"), _same_values),
}

# A rule gives up by raising: an input is unknown, or the op is not valid.
GIVING_UP = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def output_shape(op_type: str, inputs: Inputs, attrs: Attrs) -> Shape | None:
    try:
        dims = SHAPE_RULES[op_type](inputs, attrs)
    except GIVING_UP:
        return None
    return as_shape(dims)


def as_shape(dims: Sequence[Any]) -> Shape:
    return tuple(
        d if isinstance(d, str) or (type(d) is int and 0 <= d < 2**63) else None for d in dims
    )


def output_values(op_type: str, inputs: Inputs, attrs: Attrs, output: Fact) -> Shape | None:
    count = size(output.shape)
    followed = output.element in _FOLLOWED or op_type == "Equal"
    if not followed or count is None or count > MAX_VALUES:
        return None
    try:
        found = np.asarray(VALUE_RULES[op_type](inputs, attrs), object)
        values = tuple(_as_element(value, output.element) for value in found.flat)
    except GIVING_UP:
        return None
    return values if len(values) == count else None


def _as_element(value: Any, element: int | bytes) -> Any:
    """A number as that type holds it, or `None` if it does not fit."""
    if not isinstance(value, int | float) or element not in _FOLLOWED:
        return value
    if not abs(value) < _FOLLOWED[element]:
        return None
    return float(np.float32(value)) if element == TensorProto.FLOAT else int(value)
