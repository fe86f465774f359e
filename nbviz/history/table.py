"""A run's metrics at one step."""

from __future__ import annotations

from typing import Any

import numpy as np

from nbviz.errors import NbvizError
from nbviz.history.log import Log
from nbviz.history.records import MISSING, MODULE_METRICS, WEIGHT_METRICS
from nbviz.table import Column, Table

_METRICS = (*MODULE_METRICS, *WEIGHT_METRICS)
_COLUMNS = [
    Column("name", format=lambda name: name or "(model)"),
    *(Column(metric, unit="share" if metric == "zeros" else "number") for metric in _METRICS),
]


def latest_table(log: Log, step: int | None) -> Table:
    first, last, values = log.rows
    if step is None and not len(first):
        return Table([], _COLUMNS, title=log.model.name, note="no steps yet")
    at = len(first) - 1 if step is None else int(np.searchsorted(last, step))
    if step is not None and (at == len(first) or first[at] > step):
        raise NbvizError(f"step {step} was not recorded")
    rows: dict[str, dict[str, Any]] = {}
    for series, value in zip(log.series, values[at].tolist(), strict=True):
        if series.metric in _METRICS:
            row = rows.setdefault(series.name, {"name": series.name, **dict.fromkeys(_METRICS)})
            row[series.metric] = None if value == MISSING else value
    is_one = first[at] == last[at]
    note = f"step {first[at]:,}" if is_one else f"largest of steps {first[at]:,} to {last[at]:,}"
    return Table(rows.values(), _COLUMNS, title=log.model.name, note=note)
