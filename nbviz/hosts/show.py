"""The public calls that take any source."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from nbviz.analysis.diff import Diff
from nbviz.analysis.diff import diff as diff_programs
from nbviz.errors import NbvizError
from nbviz.formats.loading import load
from nbviz.formats.trace_error import TraceError
from nbviz.hosts.options import Options
from nbviz.hosts.trace import trace
from nbviz.hosts.widget import GraphWidget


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
    # A trace may take minutes, so it comes after the checks.
    checked = Options.checked({**options, "values": values})
    if args is not None or kwargs is not None or backward or loss:
        if isinstance(source, Diff):
            raise NbvizError("a diff takes no inputs; trace both sides, and compare the results")
        inputs = () if args is None else args
        try:
            source = trace(source, inputs, kwargs, values=values, backward=backward, loss=loss)
        except TraceError as error:
            source = error.program
    return GraphWidget(source, **vars(checked))


def diff(
    before: object, after: object, *, rtol: float | None = None, atol: float | None = None
) -> Diff:
    """Compare two programs, or two of whatever `load` takes."""
    return diff_programs(load(before), load(after), rtol=rtol, atol=atol)
