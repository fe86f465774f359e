"""What running an ONNX model and running a Paddle program share: feeds in, values out."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.errors import NbvizError
from nbviz.formats.call import Call
from nbviz.formats.live.tracing import Progress
from nbviz.ir import Program, Var
from nbviz.tensors import as_array, format_shape
from nbviz.tensors.dtypes import dtype_named

MEMORY_BUDGET = 512 * 2**20
"""About how many bytes of intermediate values are fetched at a time."""

_IN_A_BODY = "values inside the body of a loop or branch cannot be fetched"


class FeedError(NbvizError, ValueError):
    """The inputs given do not match the program's feeds."""


def require(module: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NbvizError(f"running this program needs {package}: pip install {package}") from error


def bind_feeds(feeds: list[Var], call: Call) -> dict[Var, NDArray[Any]]:
    """The array for each feed, checked against its declared shape and type."""
    if call.backward or call.loss:
        raise NbvizError("backward=True and loss are available only for PyTorch and JAX")
    given = feeds_by_name(feeds, call)
    return {var: _checked(var, given[var.name]) for var in feeds}


def split_feeds(call: Call) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    """The feeds by position and by name. A lone dict among the args is by name."""
    if len(call.args) == 1 and isinstance(call.args[0], dict) and not call.kwargs:
        return (), call.args[0]
    return call.args, call.kwargs


def feeds_by_name(feeds: list[Var], call: Call) -> dict[str, Any]:
    takes = f"the program takes {', '.join(map(_describe, feeds)) or 'no feeds'}"
    args, by_name = split_feeds(call)
    if len(args) > len(feeds):
        raise FeedError(f"args has {len(args)} feeds, but {takes}")
    names = [var.name for var in feeds]
    given = dict(zip(names, args, strict=False))
    for name, value in by_name.items():
        if name not in names:
            raise FeedError(f"there is no feed named {name!r}; {takes}")
        if name in given:
            raise FeedError(f"the feed {name!r} is given both in args and in kwargs")
        given[name] = value
    if missing := [name for name in names if name not in given]:
        raise FeedError(f"the feed {missing[0]!r} is missing; {takes}")
    return given


def _describe(feed: Var) -> str:
    shape = "" if feed.shape is None else f" {format_shape(feed.shape)}"
    return f"{feed.name!r} ({feed.dtype}{shape})"


def _checked(feed: Var, value: Any) -> NDArray[Any]:
    expected = f"the feed {_describe(feed)}"
    if feed.dtype in ("sequence", "map", "optional"):
        raise FeedError(f"{expected} is not a tensor, and only tensors can be fed")
    try:
        array = as_array(value)
        name = "object" if feed.dtype == "string" else feed.dtype
        dtype = dtype_named(name) if name else array.dtype
    except (TypeError, ValueError, RuntimeError) as error:
        raise FeedError(f"{expected} cannot take this {type(value).__name__}: {error}") from error
    if feed.shape is not None and (
        len(feed.shape) != array.ndim
        or any(isinstance(d, int) and d != n for d, n in zip(feed.shape, array.shape, strict=True))
    ):
        raise FeedError(f"{expected} got the shape {format_shape(array.shape)}")
    if array.dtype.kind in "OSU" and dtype.kind != "O":
        raise FeedError(f"{expected} got {array.dtype} values, which are not numbers")
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise FeedError(f"{expected} got {array.dtype} values, which are not real")
    with np.errstate(invalid="ignore"):
        # A copy, since a program may write to its feeds.
        cast = np.array(array, dtype, order="C")
    if dtype.kind in "iub" and not np.array_equal(cast, array):
        raise FeedError(f"{expected} got {array.dtype} values that it cannot hold")
    return cast


class Recorder:
    """Gives each value its real shape and, as the call asks, its summary and a copy."""

    def __init__(self, program: Program, call: Call, progress: Progress) -> None:
        self.run = call.run_of(program)
        self.values = call.values
        self.progress = progress

    def keep(self, var: Var, array: NDArray[Any]) -> None:
        var.shape, var.absent, var.stored = array.shape, None, None
        var.dtype = "string" if array.dtype == object else array.dtype.name
        if self.values:
            self.run.observe(var, array, np.copy)
        self.progress.step()

    def explain(self, variables: Iterable[Var], reason: str) -> None:
        for var in variables:
            if var.role == "value":
                var.absent = reason


@contextmanager
def recording(program: Program, call: Call) -> Iterator[Recorder]:
    with closing(Progress(program.name)) as progress:
        recorder = Recorder(program, call, progress)
        for block in program.blocks:
            computed = [var for op in block.ops for var in op.output_vars]
            reason = _IN_A_BODY if block.idx else "the run stopped before this value"
            recorder.explain([*block.args, *computed], reason)
        try:
            yield recorder
        finally:
            if not call.values:
                for var in stored_weights(program):
                    var.stored = None


def stored_weights(program: Program) -> list[Var]:
    named = (var for block in program.blocks for var in block.vars.values())
    return [var for var in named if var.role in ("parameter", "buffer")]
