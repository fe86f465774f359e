"""Inputs for the command line: from a file, or made up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nbviz.analysis.diff.dataflow import Dataflow, is_float
from nbviz.analysis.kinds import op_kind
from nbviz.errors import NbvizError
from nbviz.formats.opening import open_tensors
from nbviz.ir import Program, Var
from nbviz.tensors.adapters import is_tensor, open_tensor
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.source import Array, read

_LENGTH, _SIDE = 16, 64
"""For sizes that both models leave open: of a sequence, and of an image."""


def from_file(name: str) -> Array | dict[str, Array]:
    """The arrays by their names, in the file's order."""
    found = open_tensors(Path(name))
    if isinstance(found, Mapping):
        return {str(key): _array(value, f"{key} in {name}") for key, value in found.items()}
    return _array(found, name)


def at_random(programs: Sequence[Program], seed: int) -> dict[str, Array]:
    """Normal floats, ids that every table has a row for, and masks that hide nothing."""
    random, first, second = np.random.default_rng(seed), programs[0], programs[-1]
    flow, sizes = Dataflow(first), dict[str, int]()
    named = {var.name: var for var in second.feeds}
    inputs = {}
    for at, var in enumerate(first.feeds):
        twin = named.get(var.name) or next(iter(second.feeds[at:]), var)
        shape = _shape(var, twin, sizes)
        dtype = dtype_named(var.dtype) if var.dtype and var.dtype != "string" else None
        if dtype is None or var.dtype in ("sequence", "map", "optional"):
            raise NbvizError(f"cannot make up a {var.dtype} for {var.name!r}: use --inputs")
        if "mask" in var.name.lower() or dtype.kind == "b":
            inputs[var.name] = np.ones(shape, dtype)
        elif is_float(var) or is_float(twin):
            inputs[var.name] = random.standard_normal(shape, np.float32)
        else:
            end = _rows(flow, var) or (np.iinfo(dtype).max + 1 if dtype.itemsize == 1 else 2)
            inputs[var.name] = random.integers(end, size=shape).astype(dtype)
    return inputs


def _array(value: Any, subject: str) -> Array:
    values = open_tensor(value).values if is_tensor(value) else None
    if values is None:
        raise NbvizError(f"{subject} is not an array of numbers")
    return np.array(read(values, tuple(slice(0, dim) for dim in values.shape)))


def _shape(var: Var, twin: Var, sizes: dict[str, int]) -> list[int]:
    if var.shape is None:
        raise NbvizError(f"the model does not give the shape of {var.name!r}: use --inputs")
    others = twin.shape if twin.shape and len(twin.shape) == len(var.shape) else var.shape
    shape = []
    for axis, dims in enumerate(zip(var.shape, others, strict=True)):
        usual = 1 if axis == 0 else _SIDE if len(others) > 3 else _LENGTH
        size = next((dim for dim in dims if isinstance(dim, int)), None)
        name = dims[0] if isinstance(dims[0], str) else f"{var.name} {axis}"
        shape.append(sizes.setdefault(name, usual if size is None else size))
    return shape


def _rows(flow: Dataflow, ids: Var) -> int | None:
    """Of the shortest table in which these ids are looked up."""
    rows, pending = [], [ids]
    while pending:
        for var in flow.readers[pending.pop()]:
            if var.producer and op_kind(var.producer) == "embedding":
                rows += [table.shape[0] for table in flow.weights[var.producer][:1] if table.shape]
            elif var.producer and op_kind(var.producer) == "shape" and var.dtype == ids.dtype:
                pending += [var] * (flow.sources[var] == flow.sources[var][:1] and var.shape != ())
    return min((count for count in rows if isinstance(count, int)), default=None)
