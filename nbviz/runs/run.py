"""The measurements of one call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nbviz.ir import Var
from nbviz.runs.metric import Metric
from nbviz.tensors import Summary, summarize


@dataclass(slots=True)
class Measurement:
    """What a run saw of one value. Users read it through the value's `Var`."""

    summary: Summary | None = None
    gradient: Summary | None = None
    read: Callable[[], Any] | None = None
    """Gives the copy that was kept."""
    labels: Mapping[int, Sequence[str]] = field(default_factory=dict)
    axis_names: tuple[str, ...] | None = None


class Run:
    """Readers hand it each value as it is computed. It alone decides what is kept."""

    def __init__(self, *, keeps_all: bool = False) -> None:
        self.values: dict[Var, Measurement] = {}
        self.metrics: dict[str, Metric] = {}
        self.makes_nan_gradient: set[str] = set()
        """The ids of the ops whose backward pass made a NaN from gradients that had none."""
        self.stops_nan_gradient: set[str] = set()
        """The ids of those whose backward pass was given a NaN and handed none on."""
        self._keeps_all = keeps_all

    def observe(self, var: Var, array: Any, copy: Callable[[Any], Any]) -> None:
        """`copy` gives an array that later ops cannot change."""
        measurement = self.measurement(var)
        measurement.summary = summarize(array)
        if self._keeps_all:
            kept = copy(array)
            measurement.read = lambda: kept

    def observe_gradient(self, var: Var, gradient: Any) -> None:
        self.measurement(var).gradient = summarize(gradient)

    def alias(self, var: Var, same: Var) -> None:
        """`var` is another name for a value that was observed."""
        if same in self.values:
            var.measurement = self.values[var] = self.values[same]

    def measurement(self, var: Var) -> Measurement:
        if var not in self.values:
            var.measurement = self.values[var] = Measurement()
        return self.values[var]
