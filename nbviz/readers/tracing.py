"""What the tracers of PyTorch and JAX share: source lines, attributes and progress."""

from __future__ import annotations

import enum
import inspect
import os
import sys
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from nbviz.errors import NbvizError
from nbviz.interrupts import safe_point
from nbviz.program import Op, Program
from nbviz.program.privacy import without_folders
from nbviz.readers import Call
from nbviz.readers.trace_error import TraceError

MAX_ATTRIBUTE_ITEMS = 64
SECONDS_BEFORE_PROGRESS = 2.0

NEEDS_A_LOSS = (
    "backward=True needs a scalar output, or a function that makes a scalar from the output, "
    "such as loss=lambda out: out.sum()"
)


@lru_cache(maxsize=4096)
def source_line(filename: str, line: int | None) -> str:
    """`file.py:12`, or `In[3]:12` for a notebook cell, whose file has a random name."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell and shell.compile.format_code_name(filename)
    return f"{cell[1] if cell else os.path.basename(filename)}:{line}"


def callable_name(function: object) -> str:
    inner = getattr(function, "func", function)  # functools.partial
    return str(getattr(inner, "__name__", type(inner).__name__))


def wants_gradients(call: Call) -> bool:
    backward = call.backward or call.loss is not None
    if backward and not call.values:
        raise NbvizError("gradients are values, so backward=True cannot go with values=False")
    return backward


def failure(program: Program, op: Op, error: Exception, *, backward: bool = False) -> TraceError:
    """Mark the op that raised, and make the error that carries the program."""
    message = without_folders(str(error))
    op.problem = f"{type(error).__name__}: {message}" if message else type(error).__name__
    place = ", ".join(filter(None, (".".join(op.scope), op.location)))
    at = f"{'the backward pass of ' if backward else ''}{op.type}{f' ({place})' if place else ''}"
    return TraceError(f"{program.name} failed at {at}: {op.problem}", program)


def named_arguments(function: Callable[..., Any], call: Call) -> dict[str, Any]:
    """The arguments of a call, under the names that the function gives them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Functions written in C have no signature.
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    names += [f"{rest}[{position}]" for position in range(len(call.args) - len(names))]
    return dict(zip(names, call.args, strict=False)) | dict(call.kwargs)


def plain(value: Any, convert: Callable[[Any], Any]) -> Any:
    """An attribute as plain data. `convert` handles the framework's own types."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.generic):
        return plain(value.item(), convert)
    if isinstance(value, complex | np.dtype | range):
        return str(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        pairs = islice(value.items(), MAX_ATTRIBUTE_ITEMS)
        return {str(key): plain(member, convert) for key, member in pairs}
    if isinstance(value, list | tuple):
        members = [plain(member, convert) for member in value[:MAX_ATTRIBUTE_ITEMS]]
        left_out = len(value) - len(members)
        return [*members, f"… {left_out} more"] if left_out else members
    return convert(value)


class Progress:
    """Counts steps, and shows a bar once they have taken long enough to wonder about."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._count = 0
        self._due = time.monotonic() + SECONDS_BEFORE_PROGRESS
        self._bar: Any = None

    def step(self) -> None:
        safe_point()
        self._count += 1
        if self._bar is not None:
            self._bar.update()
        elif time.monotonic() >= self._due:
            # Importing tqdm takes longer than most traces do.
            from tqdm.auto import tqdm

            label = f"Tracing {self._name}"
            self._bar = tqdm(desc=label, unit=" values", initial=self._count, leave=False)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
