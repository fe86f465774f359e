"""Hand one set of inputs to two models that may name them, order them and lay them out apart."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nbviz.errors import NbvizError
from nbviz.ir import Program, Var
from nbviz.tensors import as_array
from nbviz.tensors.adapters import is_tensor

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Inputs(NamedTuple):
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


def inputs_for(side: object, other: object, given: Inputs) -> Inputs:
    """By name where `side` knows the name, and else in the order that `other` takes them."""
    own, others = _names(side), _names(other)
    args, kwargs = given
    if len(args) == 1 and isinstance(lone := args[0], Mapping) and not kwargs:
        is_spread = isinstance(side, Program) or not lone.keys().isdisjoint([*own, *others])
        args, kwargs = ((), lone) if is_spread else (args, kwargs)
    if isinstance(side, Program):
        return Inputs((), _feeds(side, _in_order(Inputs(args, kwargs), others, own)))
    strangers = [name for name in kwargs if name not in own and _holds_tensors(kwargs[name])]
    if _takes_any_name(side) and not set(strangers).issubset(others if _is_file(other) else ()):
        return Inputs(args, kwargs)
    free = [name for name in own[len(args) :] if name not in kwargs]
    strangers.sort(key=lambda name: others.index(name) if name in others else len(others))
    if not own:
        return Inputs((*args, *map(kwargs.get, strangers)), {})
    renamed = dict(zip(strangers, free, strict=False))
    kept = {renamed.get(name, name): value for name, value in kwargs.items()}
    # A setting that only the other side has is no mistake.
    return Inputs(
        args,
        {k: v for k, v in kept.items() if k in own or k not in others or _takes_any_name(side)},
    )


def with_channels_moved(inputs: Inputs) -> Inputs | None:
    """Each batch of images with its channels at the other end, if there is any such batch."""

    def moved(value: Any) -> Any:
        if not is_tensor(value) or len(value.shape) != 4:
            return value
        ends = (1, 3) if value.shape[1] <= value.shape[3] else (3, 1)
        return np.ascontiguousarray(np.moveaxis(as_array(value), *ends))

    if not any(is_tensor(v) and len(v.shape) == 4 for v in (*inputs.args, *inputs.kwargs.values())):
        return None
    return Inputs(tuple(map(moved, inputs.args)), {k: moved(v) for k, v in inputs.kwargs.items()})


def _is_file(side: object) -> bool:
    return isinstance(side, Program)


def _parameters(side: Any) -> list[inspect.Parameter]:
    function = getattr(side, "forward", None) or getattr(side, "call", None) or side
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def _names(side: object) -> list[str]:
    if isinstance(side, Program):
        return [var.name for var in side.feeds]
    return [each.name for each in _parameters(side) if each.kind in _NAMED]


def _takes_any_name(side: object) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in _parameters(side))


def _holds_tensors(value: Any) -> bool:
    members = value.values() if isinstance(value, Mapping) else value
    is_nested = isinstance(value, Mapping | list | tuple)
    return any(map(_holds_tensors, members)) if is_nested else is_tensor(value)


def _in_order(given: Inputs, others: list[str], own: list[str]) -> list[tuple[str | None, Any]]:
    """Each array with the name that it has on either side, as a graph takes no containers."""
    names = [*others, *[None] * len(given.args)]
    later = sorted(
        given.kwargs, key=lambda name: others.index(name) if name in others else len(others)
    )
    named = [*zip(names, given.args, strict=False), *((name, given.kwargs[name]) for name in later)]
    found: list[tuple[str | None, Any]] = []
    while named:
        name, value = named.pop(0)
        if not is_tensor(value) and _holds_tensors(value):
            named[:0] = value.items() if isinstance(value, Mapping) else ((None, v) for v in value)
        elif is_tensor(value) or isinstance(value, list | float) or name in own:
            found.append((name, value))
    return found


def _feeds(program: Program, arrays: list[tuple[str | None, Any]]) -> dict[str, Any]:
    feeds = {var.name: var for var in program.feeds}
    fed = {name: value for name, value in arrays if name in feeds}
    rest = [value for name, value in arrays if name not in feeds]
    free = [name for name in feeds if name not in fed]
    if len(rest) < len(free):
        raise NbvizError(
            f"{program.name} takes {', '.join(map(repr, feeds))}, and no input was given for "
            f"{free[len(rest)]!r}"
        )
    fed.update(zip(free, rest, strict=False))
    return {name: _laid_out(feeds[name], value) for name, value in fed.items()}


def _laid_out(feed: Var, value: Any) -> Any:
    """With the channels at the other end, if only that fits the declared shape."""
    shape = tuple(getattr(value, "shape", ()))
    if feed.shape is None or len(shape) != len(feed.shape) or len(shape) < 3 or _fits(feed, shape):
        return value
    array = as_array(value)
    layouts = (np.moveaxis(array, 1, -1), np.moveaxis(array, -1, 1))
    return next((each for each in layouts if _fits(feed, each.shape)), value)


def _fits(feed: Var, shape: tuple[int, ...]) -> bool:
    dims = zip(feed.shape or (), shape, strict=True)
    return all(not isinstance(declared, int) or declared == dim for declared, dim in dims)
