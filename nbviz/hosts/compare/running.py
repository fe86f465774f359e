"""Run both sides, and run them again for the elements of what is to be reported."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from nbviz.analysis.diff.arrays import has_elements, recorded_sketch
from nbviz.analysis.diff.dataflow import is_traced
from nbviz.analysis.diff.result import Diff
from nbviz.analysis.diff.tolerance import Tolerance
from nbviz.formats import loading
from nbviz.formats.call import Call
from nbviz.formats.trace_error import TraceError
from nbviz.hosts.compare.inputs import Inputs, inputs_for, with_channels_moved
from nbviz.ir import Program, Var
from nbviz.runs.keeping import Keeper
from nbviz.runs.run import Run
from nbviz.tensors.adapters import open_tensor
from nbviz.tensors.source import Array, Values
from nbviz.tensors.stats.sketch import checksum_of, in_order

BUDGET = 32 * 2**20
"""The bytes of values that each run keeps. Whatever else is reported waits in a temporary file."""


def diff(
    before: object,
    after: object,
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> Diff:
    """Compare two models: their ops and weights and, given inputs or two traces, their values.

    Args:
        before: The reference: a trace, whatever `load` takes or, given inputs, what `trace` takes.
        after: The same, in any framework and precision.
        args: Inputs by position, on which both sides are run. They are converted as each needs.
        kwargs: Inputs by name. A side that does not know a name takes them in order.
        rtol: Values agree where `|after − before| ≤ atol + rtol × |before|`. By default it suits
            the coarser dtype.
        atol: By default, `rtol` times the typical size of each tensor's values.

    Example:
        >>> found = nbviz.diff(torch.nn.ReLU(), torch.nn.GELU(), torch.ones(4))
        >>> found.first_divergence().where
        'Values first differ at gelu#0'
    """
    tolerance = Tolerance(rtol, atol)
    if args is None and kwargs is None:
        return Diff(loading.load(before), loading.load(after), tolerance)
    inputs = Inputs(*loading.checked_inputs(() if args is None else args, kwargs))
    return _run_and_compare(before, after, inputs, tolerance)


def _run_and_compare(before: object, after: object, given: Inputs, tolerance: Tolerance) -> Diff:
    first, second = _opened(before), _opened(after)
    sides = _Side(first, second, given), _Side(second, first, given)
    programs = [side.trace() for side in sides]

    def rerun(pairs: list[tuple[Var, Var]]) -> None:
        sizes = np.cumsum([4 * (old.size or 0) for old, _ in pairs])
        wanted = pairs[: max(2, int(sizes.searchsorted(BUDGET, "right")))]
        for side, values in zip(sides, zip(*wanted, strict=True), strict=True):
            side.fetch([var for var in values if not has_elements(var)])

    return Diff(programs[0], programs[1], tolerance, rerun)


def _opened(source: object) -> object:
    """A graph is read first, since it tells which inputs it takes."""
    if isinstance(source, str | os.PathLike):
        return loading.load(source)
    if loading.is_program(source) and not callable(source):
        program = loading.load(source)
        return program if program.runner else source
    return source


class _Side:
    def __init__(self, source: object, other: object, given: Inputs) -> None:
        self._source = source
        self._is_done = isinstance(source, Program) and not source.runner and is_traced(source)
        self._inputs = given if self._is_done else inputs_for(source, other, given)

    def trace(self) -> Program:
        if self._is_done and isinstance(self._source, Program):
            return self._source
        try:
            return self._run(_keeping_run)
        except TraceError:
            # A model does not declare where it wants its channels.
            moved = None if isinstance(self._source, Program) else with_channels_moved(self._inputs)
            if moved is not None:
                self._inputs = moved
                with suppress(TraceError):
                    return self._run(_keeping_run)
            raise

    def fetch(self, values: list[Var]) -> None:
        if values and not self._is_done:
            with suppress(TraceError):  # The first run's answer stands.
                self._run(partial(_FetchingRun, values))

    def _run(self, new_run: Callable[[], Run]) -> Program:
        call = Call(*self._inputs, True, False, None, new_run=new_run, converts=True)
        return loading.run(self._source, call)


def _keeping_run() -> Run:
    return Run(Keeper(budget=BUDGET))


class _FetchingRun(Run):
    """Summarises nothing. It knows a wanted value by its checksum, so chance cannot mislead it."""

    def __init__(self, wanted: list[Var]) -> None:
        super().__init__()
        self._wanted: dict[Any, dict[int, list[Var]]] = {}
        for var in wanted:
            if sketch := recorded_sketch(var):
                self._wanted.setdefault(var.shape, {}).setdefault(sketch.checksum, []).append(var)

    def expecting(self, weights: Iterable[Any]) -> AbstractContextManager[object]:
        return nullcontext()

    def observe(self, var: Var, array: Any, copy: Callable[[Any], Any]) -> None:
        wanted = self._wanted.get(var.shape) if var.role == "value" else None
        values = open_tensor(array).values if wanted else None
        if wanted and values is not None and (found := wanted.pop(checksum_of(values), None)):
            is_large = (var.nbytes or 0) > BUDGET // 4
            read = _spilled(values) if is_large else partial(_same, copy(array))
            for each in found:
                assert each.measurement is not None
                each.measurement.read = read


def _same(array: Any) -> Any:
    return array


def _spilled(values: Values) -> Callable[[], Array]:
    """The file has no name, so it goes with the last reference to it."""
    file, shape = tempfile.TemporaryFile(), values.shape  # noqa: SIM115
    for _, flat in in_order(values):
        file.write(flat.data)
    file.flush()
    dtype = flat.dtype
    return lambda: np.asarray(np.memmap(file, dtype, "r", shape=shape))
