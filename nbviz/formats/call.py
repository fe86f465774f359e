"""A request to run a source."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from nbviz.ir import Program
from nbviz.runs.run import Run


@dataclass(frozen=True)
class Call:
    """How to run a source, and what to keep."""

    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    values: bool | Literal["full"]
    backward: bool
    loss: Callable[..., Any] | None

    def run_of(self, program: Program) -> Run:
        """The run that this call's measurements of the program go into."""
        program.run = program.run or Run(keeps_all=self.values == "full")
        return program.run
