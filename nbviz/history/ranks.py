"""One run from the files of its ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nbviz.errors import NbvizError
from nbviz.formats.files.stored import FileError
from nbviz.history import schema
from nbviz.history.log import Log
from nbviz.history.reading import RankFile
from nbviz.history.records import MISSING, NUMBER, Floats, Series, Steps

_BLOCK_CELLS = 2**19


def open_ranks(path: Path) -> list[RankFile]:
    """Rank 0's file stands for the whole run, and any other for its rank alone."""
    first = RankFile(path)
    files = [first]
    if first.model.rank == 0 and first.model.world_size > 1:
        for other in schema.other_ranks(path):
            with causes_named(other.name):
                if other.stat().st_size:  # Or else its rank is just starting.
                    files.append(RankFile(other))
                if files[-1].model.parts != first.model.parts:
                    raise FileError("it is of another model")
    return files


@contextmanager
def causes_named(name: object, verb: str = "read") -> Iterator[None]:
    try:
        yield
    except (NbvizError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileError(f"cannot {verb} {name}: {cause}") from error


def read_log(files: Sequence[RankFile]) -> Log:
    log = Log(files[0].model)
    log.ranks = [file.model.rank for file in files]
    log.sessions = max(
        (file.sessions for file in files), key=lambda each: sum(one.steps for one in each)
    )
    log.graph = next((file.graph for file in files if file.graph), None)
    for file in files:
        for series in file.series:
            log.place(series)
        for fault in file.faults:
            log.add_fault(fault)
    for steps, values in blocks(files, log.series):
        log.columns.put(steps, values)
    return log


def blocks(files: Sequence[RankFile], wanted: Sequence[Series]) -> Iterator[tuple[Steps, Floats]]:
    """Every step in turn, with a column for each of the series wanted."""
    size = max(16, _BLOCK_CELLS // (1 + sum(len(file.series) for file in files)))
    start = 0
    while True:
        read = [(file, *file.steps_from(start, size)) for file in files]
        steps = np.unique(np.concatenate([own for _, own, _ in read]))[:size]
        if not len(steps):
            return
        start = int(steps[-1]) + 1
        by_rank = [_aligned(file, own, values, steps, wanted) for file, own, values in read]
        yield steps, by_rank[0] if len(files) == 1 else _merged(np.stack(by_rank), wanted)


def _aligned(
    file: RankFile, own: Steps, values: Floats, steps: Steps, wanted: Sequence[Series]
) -> Floats:
    if file.series == wanted and np.array_equal(own, steps):
        return values
    places = {series[:2]: place for place, series in enumerate(file.series)}
    shared = [(at, places[each[:2]]) for at, each in enumerate(wanted) if each[:2] in places]
    targets, sources = np.array(shared, np.int64).reshape(-1, 2).T
    rows = np.flatnonzero(own <= steps[-1])
    aligned = np.full((len(steps), len(wanted)), MISSING)
    aligned[np.ix_(np.searchsorted(steps, own[rows]), targets)] = values[np.ix_(rows, sources)]
    return aligned


def _merged(by_rank: Floats, wanted: Sequence[Series]) -> Floats:
    """As one process would have measured them, given batches of equal size."""
    metrics = np.array([series.metric for series in wanted])
    shards = np.array([series.shards for series in wanted])
    is_there = by_rank != MISSING
    count, values = is_there.sum(axis=0), np.where(is_there, by_rank, 0)
    with np.errstate(all="ignore"):
        mean = values.sum(axis=0) / count
        whole = np.sqrt(np.square(values).sum(axis=0) / count * shards)
    merged = np.where(np.isin(metrics, ("rms", "weight", "gradient")), whole, by_rank.max(axis=0))
    merged = np.where(np.isin(metrics, ("zeros", NUMBER)), mean, merged)
    return np.where(count > 0, merged, MISSING)
