"""Weights with no graph of layers, drawn as a checkpoint is."""

from __future__ import annotations

from nbviz.formats.checkpoints.checkpoint import Checkpoint
from nbviz.formats.checkpoints.tree import module_tree
from nbviz.formats.checkpoints.weights import without_values
from nbviz.ir import Program, Var


def tree_of(found: dict[str, Var], name: str, format: str, note: str) -> Program:
    content = {
        path: var.stored or without_values(str(var.absent), var.dtype or "", _sizes(var))
        for path, var in found.items()
    }
    return module_tree(Checkpoint(format, content, notes=[note]), name)


def _sizes(var: Var) -> tuple[int, ...]:
    return tuple(size for size in var.shape or () if isinstance(size, int))
