"""Read one rank's file, which may still be growing."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nbviz.errors import InvalidProgramError
from nbviz.formats.files.stored import FileError, is_refused
from nbviz.formats.history import APPLICATION_ID
from nbviz.history import schema
from nbviz.history.programs import read_program
from nbviz.history.records import (
    MISSING,
    NUMBER,
    PHASES,
    BadStep,
    Floats,
    Model,
    Part,
    Series,
    Session,
    Steps,
)

_FOREIGN = "it is not the file of a watched run"
_DAMAGE = (TypeError, ValueError, LookupError, AttributeError, OverflowError, RecursionError)


class RankFile:
    """All but the steps is read at once. Steps that are written later are left out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Only SQLite may open it, since any other close would drop this process's locks on it.
        if is_refused.get()(path.absolute()):
            raise FileError("it is hidden")
        if not path.is_file():
            raise FileError(_FOREIGN if path.exists() else "there is no such file")
        with self._reading() as database:
            _check_tables(database)
            run = database.execute
            [(name, framework, rank, world_size, graph)] = run(
                "SELECT name, framework, rank, world_size, graph FROM model"
            )
            parts = run("SELECT kind, name, description FROM parts ORDER BY rowid")
            named = tuple(Part(*map(str, part)) for part in parts)
            self.model = Model(str(name), str(framework), named, int(rank), int(world_size))
            sessions = run("SELECT first_step, every, steps, skipped FROM sessions ORDER BY id")
            self.sessions = [Session(*map(int, session)) for session in sessions]
            self.series = [
                Series(str(name), str(metric), str(dtype), int(shards))
                for name, metric, dtype, shards in run(
                    "SELECT name, metric, dtype, shards FROM series ORDER BY id"
                )
            ]
            self.end: int = run("SELECT coalesce(max(step) + 1, 0) FROM steps").fetchone()[0]
            faults = run(
                "SELECT step, program, message, name, phase, reproduced FROM bad_steps"
            ).fetchall()
        with _damage_named():  # The writer need not wait for this.
            self.graph = read_program(graph) if graph else None
            self.faults = [
                BadStep(
                    step,
                    read_program(program) if program else None,
                    str(message),
                    str(name),
                    PHASES[PHASES.index(phase)],
                    bool(reproduced),
                    self.model.rank,
                )
                for step, program, message, name, phase, reproduced in faults
            ]

    def steps_from(self, start: int, most: int) -> tuple[Steps, Floats]:
        """A few at a time, since a reader keeps the writer waiting."""
        with self._reading() as database:
            stored = database.execute(
                "SELECT step, metrics FROM steps WHERE step >= ? AND step < ? "
                "ORDER BY step LIMIT ?",
                (start, self.end, most),
            ).fetchall()
            rows = {step: row for row, (step, _) in enumerate(stored)}
            values = np.full((len(stored), len(self.series)), MISSING)
            for row, (_, blob) in zip(values, stored, strict=True):
                metrics = np.frombuffer(blob, "<f4")[: len(row)]
                row[: len(metrics)] = metrics
            places = {each.name: at for at, each in enumerate(self.series) if each.metric == NUMBER}
            for step, name, value in database.execute(
                "SELECT step, name, value FROM numbers WHERE step BETWEEN ? AND ?",
                (start, max(rows, default=-1)),
            ):
                if name in places:
                    values[rows[step], places[name]] = math.nan if value is None else value
        return np.fromiter(rows, np.int64), values

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with _damage_named(), schema.transaction(self.path) as database:
            yield database


def _check_tables(database: sqlite3.Connection) -> None:
    [(application,)] = database.execute("PRAGMA application_id")
    if application != int.from_bytes(APPLICATION_ID):
        raise FileError(_FOREIGN)
    [(version,)] = database.execute("PRAGMA user_version")
    if version != schema.VERSION:
        raise FileError(
            f"it has format version {version}, and this nbviz reads version {schema.VERSION}: "
            "upgrade nbviz"
        )
    # In the place of a table, a view would run the file's own query.
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
    if lacking := schema.TABLES.keys() - {name for (name,) in tables}:
        raise FileError(f"it is damaged: it has no table {min(lacking)}")


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise FileError(str(error)) from error
    except (sqlite3.DatabaseError, InvalidProgramError, *_DAMAGE) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise FileError(_FOREIGN) from error
        raise FileError(f"it is truncated or damaged ({error})") from error
