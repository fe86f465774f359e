"""The public calls that take any source."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from nbviz.analysis.diff import Diff
from nbviz.analysis.diff import diff as diff_programs
from nbviz.display.widget import GraphWidget
from nbviz.program import Program
from nbviz.readers import load, trace
from nbviz.readers.trace_error import TraceError


def show(
    source: object,
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    values: bool | Literal["full"] = True,
    backward: bool = False,
    loss: Callable[..., Any] | None = None,
    **options: Any,
) -> GraphWidget:
    """Draw a `Diff`, whatever `load` takes or, given inputs, whatever `trace` takes.

    If the traced call raises, what ran is drawn. `options` are those of `GraphWidget`.
    """
    program: Program | Diff
    if isinstance(source, Diff):
        program = source
    elif args is None and kwargs is None and not (backward or loss):
        program = load(source)
    else:
        inputs = () if args is None else args
        try:
            program = trace(source, inputs, kwargs, values=values, backward=backward, loss=loss)
        except TraceError as error:
            program = error.program
    return GraphWidget(program, values=bool(values), **options)


def diff(before: object, after: object, **tolerances: Any) -> Diff:
    """Compare two programs, or two of whatever `load` takes."""
    return diff_programs(load(before), load(after), **tolerances)
