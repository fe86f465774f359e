"""The steps of one session, on their way into the log and the file."""

from __future__ import annotations

import atexit
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbviz.history import schema
from nbviz.history.log import Log
from nbviz.history.reading import RankFile
from nbviz.history.records import MISSING, BadStep, Floats, Model, Series, Session, Step
from nbviz.history.writing import Writer, open_for_appending
from nbviz.ir import Program
from nbviz.watching.arrays import Arrays, Group
from nbviz.watching.caution import Warner, harmless


class _Late(NamedTuple):
    numbers: Group
    take: Callable[[Floats], None]


class Recorder:
    def __init__(self, model: Model, arrays: Arrays, every: int, path: Path | None) -> None:
        self.warn, self.arrays = Warner(), arrays
        self.log, first = open_for_appending(path, model) if path else (Log(model), 0)
        self.session = Session(first, every)
        self.log.sessions.append(self.session)
        self.last: Step | None = None
        """The step that ended last. It is in the log only if it is one of each `every`."""
        self.has_fault = False
        self.undo = ExitStack()
        """What the watcher has done to the model."""
        self.add_values: Callable[[dict[str, Any]], None] | None = None
        """The watcher's `record`, until it is closed."""
        self.listener: Callable[[], None] | None = None
        """Hears of each change to the log."""
        self._late: list[_Late] = []
        self._writer = path and Writer(schema.rank_path(path, model.rank), self.log, self.warn)
        atexit.register(self.close)

    @property
    def is_closed(self) -> bool:
        return self.add_values is None

    @property
    def number(self) -> int:
        """Of the step in progress."""
        return self.session.first_step + self.session.steps

    def is_recorded(self, number: int) -> bool:
        return number % self.session.every == 0

    def read(self, *groups: Group) -> list[Floats]:
        """The one transfer of a step, which also brings what the last step left on the device."""
        late, self._late = self._late, []
        groups = (*(each.numbers for each in late), *groups)
        values = self.arrays.read([number for group in groups for number in group])
        parts = np.split(values, np.cumsum([len(group) for group in groups])[:-1])
        for each, part in zip(late, parts, strict=False):
            each.take(part)
        if late:
            self.put()
        return parts[len(late) :]

    def read_later(self, numbers: Group, take: Callable[[Floats], None]) -> None:
        """For what comes after the step's transfer. `take` adds it to the last step."""
        self._late.append(_Late(numbers, take))
        if self.arrays.is_at_hand(numbers):
            self.settle()

    @harmless
    def settle(self) -> None:
        if self._late:
            self.read()

    def end_step(self, *, is_skipped: bool = False) -> Step:
        self.last = Step(self.number, time.time(), is_skipped, np.empty(0))
        self.session.steps += 1
        self.session.skipped += is_skipped
        return self.last

    def add(self, step: Step, series: Iterable[Series], values: Sequence[float] | Floats) -> None:
        places = [self.log.place(each) for each in series]
        metrics = np.full(len(self.log.series), MISSING)
        metrics[: len(step.metrics)] = step.metrics
        metrics[places] = values
        step.metrics = metrics

    def put(self) -> None:
        """Call this whenever the last step has changed."""
        if self.last is not None and self.is_recorded(self.last.number):
            self.log.put(self.last)
            if self._writer:
                self._writer.put(self.last)
            self._tell()

    def put_graph(self, graph: Program) -> None:
        self.log.graph = graph
        if self._writer:
            self._writer.put_graph(graph)

    def put_fault(self, fault: BadStep) -> None:
        model = self.log.model
        rank = f", rank {model.rank}" if model.world_size > 1 else ""
        fault = replace(fault, message=f"Step {fault.step:,}{rank}: {fault.message}")
        self.log.add_fault(fault)
        if self._writer:
            self._writer.put_fault(fault)
            self._writer.flush()  # The process may not live much longer.
        self._tell()
        self.warn(f"nbviz caught a bad step; see history.first_bad. {fault.message}")

    def files(self) -> list[RankFile]:
        """This rank's, if it has every step."""
        if not self._writer:
            return []
        self._writer.flush()
        return [RankFile(self._writer.path)] if self._writer.is_whole else []

    @harmless
    def close(self) -> None:
        if self.is_closed:
            return
        self.add_values = None  # With the watcher goes the model.
        atexit.unregister(self.close)
        with ExitStack() as stack:
            stack.callback(self._tell)
            if self._writer:
                stack.callback(self._writer.close)
            stack.callback(self.settle)
            self.undo.close()
        self.listener = None

    @harmless
    def _tell(self) -> None:
        if self.listener:
            self.listener()
