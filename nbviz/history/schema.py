"""The tables of a run's file. Users rely on them: `docs/history-format.md` has the rules."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nbviz.formats.history import APPLICATION_ID

VERSION = 1
WAIT_SECONDS = 10

TABLES = {
    "model": """
        name TEXT NOT NULL,
        framework TEXT NOT NULL,
        rank INTEGER NOT NULL,
        world_size INTEGER NOT NULL,
        graph TEXT""",
    "parts": """
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        description TEXT NOT NULL""",
    "sessions": """
        id INTEGER PRIMARY KEY,
        nbviz TEXT NOT NULL,
        first_step INTEGER NOT NULL,
        every INTEGER NOT NULL,
        steps INTEGER NOT NULL,
        skipped INTEGER NOT NULL""",
    "series": """
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        metric TEXT NOT NULL,
        dtype TEXT NOT NULL,
        shards INTEGER NOT NULL""",
    "steps": """
        step INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        skipped INTEGER NOT NULL,
        metrics BLOB NOT NULL""",
    "numbers": """
        step INTEGER NOT NULL,
        name TEXT NOT NULL,
        value REAL,
        PRIMARY KEY (step, name)""",
    "bad_steps": """
        step INTEGER PRIMARY KEY,
        phase TEXT NOT NULL,
        name TEXT NOT NULL,
        message TEXT NOT NULL,
        reproduced INTEGER NOT NULL,
        program TEXT""",
}


def create(database: sqlite3.Connection) -> None:
    database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
    database.execute(f"PRAGMA user_version = {VERSION}")
    for table, columns in TABLES.items():
        database.execute(f"CREATE TABLE {table} ({columns}\n)")


@contextmanager
def transaction(path: Path, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """All or nothing, on a connection of its own, so that no fork and no thread shares one."""
    # A reader asks to write too: after a kill, it is the one to roll the journal back.
    address = f"{path.absolute().as_uri()}?mode=rw"
    with closing(
        sqlite3.connect(address, WAIT_SECONDS, isolation_level=None, uri=True)
    ) as database:
        database.execute("PRAGMA trusted_schema = OFF")
        database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        yield database
        database.execute("COMMIT")


def rank_path(path: Path, rank: int) -> Path:
    """`run.nbviz` for rank 0, and `run.rank1.nbviz` for rank 1."""
    return path.with_name(f"{path.stem}.rank{rank}{path.suffix}") if rank else path


def other_ranks(path: Path) -> list[Path]:
    """The files beside rank 0's that are named as its other ranks."""
    pattern = re.compile(rf"{re.escape(path.stem)}\.rank([1-9]\d*){re.escape(path.suffix)}")
    found = (pattern.fullmatch(each.name) for each in path.parent.iterdir())
    return [rank_path(path, rank) for rank in sorted(int(each[1]) for each in found if each)]
