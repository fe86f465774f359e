"""Append to one rank's file, on a thread of its own, so that training never waits for a disk."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

import nbviz
from nbviz.formats.files.stored import FileError
from nbviz.history import schema
from nbviz.history.log import Log
from nbviz.history.programs import program_json
from nbviz.history.ranks import causes_named, read_log
from nbviz.history.reading import RankFile
from nbviz.history.records import BadStep, Model, Part, Session, Step
from nbviz.ir import Program

INTERVAL_SECONDS = 2.0
MOST_WAITING_BYTES = 64 * 2**20
"""While the file cannot be written, older steps than these are given up."""
_ROW_BYTES = 500
_BAD_STEP = "step phase name message reproduced program"


def open_for_appending(path: Path, model: Model) -> tuple[Log, int]:
    """What this rank's file holds already, and the step at which all ranks go on."""
    own = schema.rank_path(path, model.rank)
    with causes_named(own, "write"):
        own.parent.mkdir(parents=True, exist_ok=True)
        if not own.exists() or (own.is_file() and not own.stat().st_size):
            own.touch()
            _create(own, model)
        file = RankFile(own)
        if difference := _difference(file.model.parts, model.parts):
            raise FileError(f"it holds a run of another model: {difference}. Give another path")
        log = read_log([file])
        log.model = model
        # A kill leaves ranks at different steps. None can take a step before all have looked.
        others = [path, *schema.other_ranks(path)] if model.world_size > 1 else []
        return log, max([log.next_step, *map(_next_step, others)])


def _create(path: Path, model: Model) -> None:
    try:
        with schema.transaction(path, writes=True) as database:
            schema.create(database)
            row = (model.name, model.framework, model.rank, model.world_size)
            database.execute("INSERT INTO model VALUES (?, ?, ?, ?, NULL)", row)
            database.executemany("INSERT INTO parts VALUES (?, ?, ?)", model.parts)
    except sqlite3.Error as error:
        raise FileError(str(error)) from error


def _next_step(path: Path) -> int:
    try:
        with schema.transaction(path) as database:
            [(step,)] = database.execute("SELECT max(first_step + steps) FROM sessions")
    except sqlite3.Error:  # Its rank has yet to make it.
        return 0
    return int(step or 0)


def _difference(stored: tuple[Part, ...], given: tuple[Part, ...]) -> str | None:
    """A lazy module has no description until it has run."""
    before, now = ({part[:2]: part.description for part in parts} for parts in (stored, given))
    for key in (*before, *now):
        what = f"{key[0]} {key[1]}" if key[1] else "class"
        if key not in before or key not in now:
            return f"only {'that' if key in before else 'this'} one has the {what}"
        if before[key] and now[key] and before[key] != now[key]:
            return f"its {what} is {before[key]}, not {now[key]}"
    return None


def _into(table: str, columns: str) -> str:
    """By name, since a later release may have added columns. A step is put again as it fills."""
    names = columns.split()
    return f"REPLACE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


class Writer:
    """It writes the log's last session. `warn` hears of what goes wrong after the start."""

    def __init__(self, path: Path, log: Log, warn: Callable[[str], None]) -> None:
        self.path, self._log, self._warn = path.absolute(), log, warn
        self._session: Session = log.sessions[-1]
        self._written = astuple(self._session)
        self._series_written = len(log.series)
        self._steps: dict[int, tuple[tuple[Any, ...], dict[str, float]]] = {}
        self._statements: list[tuple[str, tuple[Any, ...]]] = []
        self._waiting, self._writing = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        try:
            with schema.transaction(path, writes=True) as database:
                database.execute("UPDATE model SET world_size = ?", (log.model.world_size,))
                self._id = database.execute(
                    _into("sessions", "nbviz first_step every steps skipped"),
                    (nbviz.__version__, *self._written),
                ).lastrowid
        except sqlite3.Error as error:
            raise FileError(f"cannot write {path}: {error}") from error
        self.is_whole = True
        """Whether the file has every step that was put before the last flush."""
        self._has_lost = False
        threading.Thread(target=self._keep_writing, name="nbviz writer", daemon=True).start()

    def put(self, step: Step) -> None:
        with np.errstate(over="ignore"):
            metrics = step.metrics.astype("<f4").tobytes()
        row = (step.number, step.time, step.is_skipped, metrics)
        with self._waiting:
            self._steps[step.number] = (row, dict(step.numbers))
            while len(self._steps) * (len(metrics) + _ROW_BYTES) > MOST_WAITING_BYTES:
                del self._steps[next(iter(self._steps))]
                self._has_lost = True

    def put_graph(self, graph: Program) -> None:
        self._statements.append(("UPDATE model SET graph = ?", (program_json(graph),)))

    def put_fault(self, fault: BadStep) -> None:
        program = fault.program and program_json(fault.program)
        row = (fault.step, fault.phase, fault.name, fault.message, fault.is_reproduced, program)
        self._statements.append((_into("bad_steps", _BAD_STEP), row))

    def flush(self) -> None:
        with self._writing:
            try:
                self._write()
            except (sqlite3.Error, OSError, FileError) as error:
                self.is_whole = False
                self._warn(f"nbviz cannot write {self.path}: {error}. Training goes on.")
            else:
                self.is_whole = not self._has_lost

    def close(self) -> None:
        self._closed.set()
        self.flush()

    def _keep_writing(self) -> None:
        while not self._closed.wait(INTERVAL_SECONDS):
            self.flush()

    def _write(self) -> None:
        """What waits is let go only once it is committed, so a later try still has it."""
        with self._waiting:
            steps, statements = dict(self._steps), list(self._statements)
        # Read after the steps, these cover all that the steps refer to.
        session, series = astuple(self._session), list(enumerate(self._log.series))
        if not (steps or statements or session != self._written):
            return
        with schema.transaction(self.path, writes=True) as database:
            if database.execute("SELECT max(id) FROM sessions").fetchone() != (self._id,):
                raise FileError("a later run has taken it over")
            many = database.executemany
            new = series[self._series_written :]
            many(_into("series", "id name metric dtype shards"), [(at, *each) for at, each in new])
            many(_into("steps", "step time skipped metrics"), [row for row, _ in steps.values()])
            many(
                _into("numbers", "step name value"),
                [(at, *each) for at, (_, numbers) in steps.items() for each in numbers.items()],
            )
            for statement in statements:
                database.execute(*statement)
            update = "UPDATE sessions SET steps = ?, skipped = ? WHERE id = ?"
            database.execute(update, (*session[2:], self._id))
        self._written, self._series_written = session, len(series)
        with self._waiting:
            del self._statements[: len(statements)]
            self._steps = {at: new for at, new in self._steps.items() if new is not steps.get(at)}
