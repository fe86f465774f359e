"""An op's operands and their sizes, for formulas that give up where one is not known."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from nbviz.ir import Op, Var

T = TypeVar("T")


class Unknown(Exception):
    """A formula needs a size that the program does not give."""


def known(fact: T | None) -> T:
    if fact is None:
        raise Unknown
    return fact


def size(var: Var) -> int:
    return known(var.size)


def entries(var: Var) -> int:
    """Its size, less the zeros that a sparse value does not hold."""
    return size(var) if var.storage is None or var.storage.entries is None else var.storage.entries


def rank(var: Var) -> int:
    return len(known(var.shape))


def dim(var: Var, axis: int) -> int:
    if var.shape is None or not isinstance(length := var.shape[axis], int):
        raise Unknown
    return length


def dims(var: Var) -> tuple[int, ...]:
    return tuple(dim(var, axis) for axis in range(rank(var)))


def rows(var: Var) -> int:
    """How many vectors lie along its last axis."""
    return size(var) // max(dim(var, -1), 1)


def named(slots: dict[str, list[Var]], *names: str) -> Var | None:
    for name in names:
        if slots.get(name):
            return slots[name][0]
    return None


def pick(slots: dict[str, list[Var]], position: int, *names: str) -> Var:
    """An operand by one of its names, since Paddle sorts its slots, or else by its position."""
    if var := named(slots, *names):
        return var
    for slot in slots.values():
        if position < len(slot):
            return slot[position]
        position -= len(slot)
    raise Unknown


def first(op: Op) -> Var:
    return pick(op.inputs, 0, "X", "Input")


def result(op: Op) -> Var:
    return pick(op.outputs, 0, "Out", "Output", "Y")


def unlisted(operands: Iterable[Var]) -> list[Var]:
    """Paddle's PIR hands several operands over as one list, which an op of its own makes."""
    members = []
    for var in operands:
        is_list = var.dtype == "list" and var.producer is not None
        members += known(var.producer).input_vars if is_list else [var]
    return members
