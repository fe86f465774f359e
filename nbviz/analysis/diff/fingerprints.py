"""What makes an op the op that it is, leaving out every name that a tool may renumber."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from nbviz.analysis.diff.arrays import recorded_sketch, stored_elements
from nbviz.ir import Block, Op, Var
from nbviz.tensors.source import Array, read

_BOOKKEEPING = frozenset(
    {"op_callstack", "op_role_var", "parameter_name", "output_name", "iteration shown"}
)
_NAMED_BY_ATTRIBUTE = frozenset({"data", "feed", "fetch"})
_SAMPLE = 64


class Fingerprints(NamedTuple):
    """Hashes that are equal for ops that are alike."""

    form: int
    """Of the type, attributes, shapes, dtypes and bodies."""
    context: int
    """Of the form, the small constants, and the types of the ops that it reads from."""
    weights: int | None
    """Of the values of its parameters, if it has any."""


def is_stored(var: Var) -> bool:
    return var.role in ("parameter", "buffer", "constant")


def computations(block: Block) -> list[Op]:
    """The ops, but for those that only give a weight or constant: it is compared where read."""
    read = {var for op in block.ops for var in all_reads(op)}
    return [
        op
        for op in block.ops
        if op.blocks
        or read.isdisjoint(outputs := op.output_vars)
        or not all(map(is_stored, outputs))
        or any(var.role != "holder" for var in op.input_vars)
    ]


def in_run_order(ops: list[Op]) -> Iterator[Op]:
    """These ops and the computations of their bodies."""
    for op in ops:
        for body in op.blocks:
            yield from in_run_order(computations(body))
        yield op


def all_reads(op: Op) -> list[Var]:
    """The op's inputs, and all that its bodies read."""
    reads = op.input_vars
    for body in op.blocks:
        reads += [var for inner in body.ops for var in all_reads(inner)] + body.results
    return reads


def settings(op: Op) -> dict[str, Any]:
    """The plain attributes that bear on what the op computes, and are not at their default."""
    defaults = op.defaults or {}
    return {
        name: value
        for name, value in op.attrs.items()
        if name not in _BOOKKEEPING
        and not (name == "name" and op.type in _NAMED_BY_ATTRIBUTE)
        and not (name in defaults and defaults[name] == value)
        and not holds(value, (Block, Var))
    }


def holds(value: Any, kind: type | tuple[type, ...]) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, kind)


def sample(var: Var) -> Array | None:
    """A few numbers: equal for equal weights, near for near ones, and unrelated for others."""
    if sketch := var.measurement and recorded_sketch(var):
        return sketch.buckets
    if (values := stored_elements(var)) is None:
        return None
    box = [slice(dim // 2, dim // 2 + 1) for dim in values.shape]
    room = _SAMPLE
    for axis in reversed(range(len(box))):
        if room > 1:
            box[axis] = slice(0, min(values.shape[axis], room))
            room //= max(1, values.shape[axis])
    return read(values, tuple(box)).flatten()


class FingerprintTable(dict[Op, Fingerprints]):
    """The fingerprints of each op, worked out when they are first asked for."""

    def __init__(self) -> None:
        self._samples: dict[Var, Array | None] = {}

    def sample(self, var: Var) -> Array | None:
        if var not in self._samples:
            self._samples[var] = sample(var)
        return self._samples[var]

    def __missing__(self, op: Op) -> Fingerprints:
        inputs = op.input_vars
        attrs = sorted((k, repr(v)) for k, v in settings(op).items())
        operands = [(var.shape, var.dtype) for var in (*filter(is_stored, inputs), *op.output_vars)]
        bodies = [sum(self[inner].form for inner in computations(b)) for b in op.blocks]
        form = hash((op.type, len(inputs), *attrs, *operands, *bodies))
        sources = [self._source(var) for var in inputs]
        prints = [self._fingerprint(var) for var in inputs if var.role == "parameter"]
        weights = hash(tuple(prints)) if prints and None not in prints else None
        fingerprints = self[op] = Fingerprints(form, hash((form, *sources)), weights)
        return fingerprints

    def _source(self, var: Var) -> Hashable:
        if var.role == "constant":
            return self._fingerprint(var)
        return var.producer.type if var.producer and var.role == "value" else None

    def _fingerprint(self, var: Var) -> Hashable:
        if sketch := var.measurement and recorded_sketch(var):
            return sketch.checksum
        return None if (found := self.sample(var)) is None else (var.shape, found.tobytes())
