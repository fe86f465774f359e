"""The public calls that take any source."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from nbviz.analysis.diff import Diff
from nbviz.analysis.diff.tolerance import Tolerance
from nbviz.errors import NbvizError
from nbviz.formats.loading import checked_inputs, load
from nbviz.formats.trace_error import TraceError
from nbviz.hosts.compare.inputs import Inputs
from nbviz.hosts.compare.running import run_and_compare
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
    keep: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    **options: Any,
) -> GraphWidget:
    """Draw a `Diff`, whatever `load` takes or, given inputs, whatever `trace` takes.

    If the traced call raises, what ran is drawn.

    Args:
        source: What to draw.
        args: Inputs by position. Like `kwargs`, `backward` and `loss`, they go to `trace`.
        kwargs: Inputs by name.
        values: `False` draws only the structure, and `"full"` keeps a copy of every value.
        backward: Whether to show gradients too.
        loss: Makes a scalar from the output, and implies `backward`.
        keep: Glob patterns of the scopes whose outputs are copied.
        tokenizer: Labels each sequence with its tokens.
        options: Those of `GraphWidget`, such as `color_by` and `title`.

    Example:
        >>> widget = nbviz.show(torch.nn.Linear(4, 2), torch.ones(4))
    """
    # A trace may take minutes, so it comes after the checks.
    checked = Options.checked({**options, "values": values})
    if args is not None or kwargs is not None or backward or loss or keep or tokenizer is not None:
        if isinstance(source, Diff):
            raise NbvizError(
                "a diff takes no inputs; give them to nbviz.diff(before, after, inputs)"
            )
        inputs = () if args is None else args
        more: dict[str, Any] = {"loss": loss, "keep": keep, "tokenizer": tokenizer}
        try:
            source = trace(source, inputs, kwargs, values=values, backward=backward, **more)
        except TraceError as error:
            source = error.program
    return GraphWidget(source, **vars(checked))


def diff(
    before: object,
    after: object,
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> Diff:
    """Compare two models: their ops and weights and, given inputs or two traces, their values.

    Args:
        before: The reference: a trace, whatever `load` takes or, given inputs, what `trace` takes.
        after: The same, in any framework and precision.
        args: Inputs by position, on which both sides are run. They are converted as each needs.
        kwargs: Inputs by name. A side that does not know a name takes them in order.
        rtol: Values agree where `|after − before| ≤ atol + rtol × |before|`. By default it suits
            the coarser dtype.
        atol: By default, `rtol` times the typical size of each tensor's values.

    Example:
        >>> found = nbviz.diff(torch.nn.ReLU(), torch.nn.GELU(), torch.ones(4))
        >>> found.first_divergence().where
        'Values first differ at gelu#0'
    """
    tolerance = Tolerance(rtol, atol)
    if args is None and kwargs is None:
        return Diff(load(before), load(after), tolerance)
    inputs = Inputs(*checked_inputs(() if args is None else args, kwargs))
    return run_and_compare(before, after, inputs, tolerance)
