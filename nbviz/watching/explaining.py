"""Say where a step went bad, from its replay if there is one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nbviz.analysis.nan import find_nan
from nbviz.analysis.ranges import ranges
from nbviz.errors import NbvizError
from nbviz.formats.trace_error import TraceError
from nbviz.history.records import BadStep, Phase
from nbviz.ir import Op, Program
from nbviz.tensors import Summary


class Symptom(NamedTuple):
    """What the recorded numbers show."""

    phase: Phase
    name: str
    what: str
    """`NaN` or `an inf`."""
    remark: str = ""

    @property
    def message(self) -> str:
        name, what = self.name or "the model", self.what
        seen = {
            "weights": f"The weight {name} held {what} that no gradient had: an update made it.",
            "forward": f"The first output to hold {what} was that of {name}.",
            "loss": f"The outputs of {name} were sound, but the gradient that came back to them "
            f"held {what}: it began in the loss, or in whatever else follows them.",
            "backward": f"The gradient of {name} held {what}.",
        }
        return f"{seen[self.phase]} {self.remark}".rstrip()


class Replay(NamedTuple):
    module: str
    """The name of what is called."""
    run: Callable[[], Program]
    """Raises `NbvizError` with the reason, if it cannot."""


def bad_step(step: int, rank: int, symptom: Symptom, replays: Iterable[Replay]) -> BadStep:
    """With gradients accumulated over several calls, the first replay that goes bad counts."""
    first, reason = None, "nbviz has no call of it"
    for module, run in replays:
        try:
            program = run()
        except TraceError as error:  # Such as a distribution that refuses a NaN.
            program = error.program
        except Exception as error:
            reason = str(error) if isinstance(error, NbvizError) else repr(error)
            continue
        first = first or program
        found = _origin(program, symptom.phase)
        if symptom.phase in ("weights", "loss"):
            is_seen = symptom.phase == "loss" or found is not None
            return BadStep(
                step, program, symptom.message, symptom.name, symptom.phase, is_seen, rank
            )
        if found:
            op, message = found
            name = ".".join(filter(None, (module, *op.scope)))
            message = f"In the call of {module}: {message}" if module else message
            message = f"{message} {symptom.remark}".rstrip()
            return BadStep(step, program, message, name, symptom.phase, True, rank)
    outcome = "The replay did not reproduce it." if first else f"It was not replayed: {reason}."
    message = f"{symptom.message} {outcome}"
    return BadStep(step, first, message, symptom.name, symptom.phase, False, rank)


def _origin(program: Program, phase: Phase) -> tuple[Op, str] | None:
    if (nan := find_nan(program)) is not None:
        return nan.inf_op or nan.op, nan.message
    if phase == "backward":
        for op in reversed(program.ops):
            if any(_is_bad(var.grad_summary, negative=True) for var in op.input_vars):
                return op, f"A gradient overflowed in the backward pass of {_place(op)}."
        return None
    beside_masks = ranges(program)
    for op in program.ops:
        for var in op.output_vars:
            overflows = var.dtype == "float16" and var in beside_masks
            negative = overflows and beside_masks[var].magnitude == math.inf
            if (summary := var.summary) is not None and _is_bad(summary, negative=negative):
                what = "NaN" if summary.nan else f"An inf in {var.dtype}"
                return op, f"{what} first appeared in {_place(op)}."
    return None


def _is_bad(summary: Summary | None, *, negative: bool = False) -> bool:
    return bool(summary and (summary.nan or summary.posinf or (negative and summary.neginf)))


def _place(op: Op) -> str:
    scope = f" in {'.'.join(op.scope)}" if op.scope else ""
    return f"{op.type}{scope}" + (f" ({op.location})" if op.location else "")
