"""All that is known of a run, in memory."""

from __future__ import annotations

import numpy as np

from nbviz.history.columns import Columns, Rows
from nbviz.history.records import MISSING, NUMBER, PHASES, BadStep, Model, Series, Session, Step
from nbviz.ir import Program


class Log:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.series: list[Series] = []
        """Modules are in the order in which they first returned."""
        self.sessions: list[Session] = []
        self.graph: Program | None = None
        self.faults: list[BadStep] = []
        """The first bad step of each session and rank, the earliest first."""
        self.ranks = [model.rank]
        self.columns = Columns()
        self.places: dict[tuple[str, str], int] = {}
        """By name and metric, the place in `series` and in each row."""

    @property
    def next_step(self) -> int:
        return max((each.first_step + each.steps for each in self.sessions), default=0)

    @property
    def rows(self) -> Rows:
        """With a column for every series."""
        first, last, values = self.columns.rows
        if lacking := len(self.series) - values.shape[1]:
            values = np.pad(values, ((0, 0), (0, lacking)), constant_values=MISSING)
        return Rows(first, last, values)

    def of_metric(self, metric: str) -> list[int]:
        return [place for place, series in enumerate(self.series) if series.metric == metric]

    def place(self, series: Series) -> int:
        """A new series is added."""
        if (key := series[:2]) not in self.places:
            self.series.append(series)
            self.places[key] = len(self.series) - 1
        return self.places[key]

    def put(self, step: Step) -> None:
        places = [self.place(Series(name, NUMBER)) for name in step.numbers]
        row = np.full((1, len(self.series)), MISSING)
        with np.errstate(over="ignore"):
            row[0, : len(step.metrics)] = step.metrics.astype(np.float32)  # As in the file.
        row[0, places] = list(step.numbers.values())
        self.columns.put(np.array([step.number]), row)

    def add_fault(self, fault: BadStep) -> None:
        # Averaged gradients carry one rank's NaN to all the others within the step.
        self.faults = sorted(
            [*self.faults, fault],
            key=lambda each: (each.step, PHASES.index(each.phase), not each.is_reproduced),
        )
        self.columns.bad_step = self.faults[0].step
