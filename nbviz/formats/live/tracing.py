"""What the tracers of PyTorch and JAX share: source lines, attributes and progress."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import linecache
import os
import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from nbviz import progress
from nbviz.errors import NbvizError
from nbviz.formats.call import Call
from nbviz.formats.trace_error import TraceError
from nbviz.interrupts import safe_point
from nbviz.ir import Failure, Op, Program
from nbviz.privacy import without_folders

MAX_ATTRIBUTE_ITEMS = 64

BLANK = "it holds uninitialised memory, or was computed from some"
NEEDS_A_LOSS = (
    "backward=True needs a scalar output, or a function that makes a scalar from the output, "
    "such as loss=lambda out: out.sum()"
)


@lru_cache(maxsize=4096)
def source_line(filename: str, line: int | None) -> str:
    """`file.py:12`, or `In[3]:12` for a notebook cell, whose file has a random name."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return f"{(shell and _cell_name(shell, filename)) or os.path.basename(filename)}:{line}"


def _cell_name(shell: Any, filename: str) -> str | None:
    if hasattr(shell.compile, "format_code_name"):
        label = shell.compile.format_code_name(filename)
        return label[1] if label else None
    # Before IPython 8.7, only its text tells which cell a file is.
    text, cells = "".join(linecache.getlines(filename)).strip(), shell.user_ns.get("In", [])
    numbers = [number for number, cell in enumerate(cells) if text and cell.strip() == text]
    return f"In[{numbers[-1]}]" if numbers else None


def callable_name(function: object) -> str:
    inner = getattr(function, "func", function)  # functools.partial
    return str(getattr(inner, "__name__", type(inner).__name__))


def wants_gradients(call: Call) -> bool:
    backward = call.backward or call.loss is not None
    if backward and not call.values:
        raise NbvizError("gradients are values, so backward=True cannot go with values=False")
    return backward


def failure(
    program: Program, op: Op, error: Exception, *, backward: bool = False, hint: str = ""
) -> TraceError:
    """Mark the op that raised, and make the error that carries the program."""
    message = without_folders(str(error))
    op.failure = Failure(type(error).__name__, hint)
    op.problem = f"{type(error).__name__}: {message}" if message else type(error).__name__
    op.problem += f"\n{hint}" if hint else ""
    place = ", ".join(filter(None, (".".join(op.scope), op.location)))
    at = f"{'the backward pass of ' if backward else ''}{op.type}{f' ({place})' if place else ''}"
    return TraceError(f"{program.name} failed at {at}: {op.problem}", program)


def with_mapping_spread(function: Callable[..., Any], call: Call) -> Call:
    """A tokenizer's output in place of `args` holds the arguments by name."""
    if len(call.args) != 1 or not isinstance(given := call.args[0], Mapping):
        return call
    try:
        signature = inspect.signature(function)
        signature.bind(**given, **call.kwargs)
    except (TypeError, ValueError):
        return call
    is_the_argument = type(given) is dict and len(signature.parameters) == 1
    if is_the_argument or signature.parameters.keys().isdisjoint(given):
        return call
    return dataclasses.replace(call, args=(), kwargs={**given, **call.kwargs})


def note_blank_outputs(program: Program) -> None:
    if blank := next((var for var in program.fetches if var.absent == BLANK), None):
        program.notes.append(
            f"{blank.name} depends on uninitialised memory, so in a plain call it may hold "
            "anything, NaN included."
        )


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
        shown = {str(key): plain(member, convert) for key, member in pairs}
        rest: Sequence[Any] = list(islice(value.items(), MAX_ATTRIBUTE_ITEMS, None))
        return shown | {"…": _left_out(rest, convert)} if rest else shown
    if isinstance(value, list | tuple):
        members = [plain(member, convert) for member in value[:MAX_ATTRIBUTE_ITEMS]]
        rest = value[MAX_ATTRIBUTE_ITEMS:]
        return [*members, f"… {_left_out(rest, convert)}"] if rest else members
    return convert(value)


def _left_out(rest: Sequence[Any], convert: Callable[[Any], Any]) -> str:
    """With a checksum, or two attributes that differ only here would look the same."""
    text = ascii([plain(member, convert) for member in rest])
    return f"{len(rest)} more, checksum {zlib.crc32(text.encode()):08x}"


class Progress(progress.Progress):
    """Counts the values of a trace. Between two of them, Ctrl-C does no harm."""

    def __init__(self, name: str) -> None:
        super().__init__(f"Tracing {name}", unit="values")

    def step(self) -> None:
        safe_point()
        self.advance()
