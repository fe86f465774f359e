"""Tell apart the inputs of a call that are one and the same tensor."""

from __future__ import annotations

import dis
import inspect
import sys
from functools import lru_cache
from types import CodeType
from typing import Any

from nbviz.ir import Op, Var


class Twins:
    """The code may ask whether `query is key`, so they must stay one object.

    Only the expression that the traced function is in tells which of them an op reads.
    """

    def __init__(self, function: Any, groups: list[list[tuple[str, Var]]]) -> None:
        """A group has the inputs of one tensor, each with the argument that it is in."""
        self._code = getattr(inspect.unwrap(function), "__code__", None) if groups else None
        self._groups = {var: group for group in groups for _, var in group}

    def pick(self, var: Var, reader: Op) -> Var:
        if (group := self._groups.get(var)) is None:
            return var
        frame: Any = sys._getframe()
        while frame is not None and frame.f_code is not self._code:
            frame = frame.f_back
        names = _names_in_expression(frame.f_code, frame.f_lasti) if frame else ()
        named = [twin for name in names for argument, twin in group if argument == name]
        candidates = named or [twin for _, twin in group]
        return next((twin for twin in candidates if twin not in reader.input_vars), candidates[0])


@lru_cache(maxsize=256)
def _names_in_expression(code: CodeType, offset: int) -> list[str]:
    """The variables in the source span of the instruction that is running."""
    *earlier, running = (step for step in dis.get_instructions(code) if step.offset <= offset)
    start, end = _span(running)
    names: list[str] = []
    for step in earlier:
        is_load = "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF"
        if is_load and start <= _span(step)[0] < end:
            names += step.argval if isinstance(step.argval, tuple) else [step.argval]
    return names


def _span(step: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    line, last_line, column, last_column = (place or 0 for place in step.positions)
    return (line, column), (last_line, last_column)
