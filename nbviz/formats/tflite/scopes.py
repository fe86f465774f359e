"""The layer that each op came from, which converters leave in the names of tensors."""

from __future__ import annotations

import re
from collections import Counter
from itertools import takewhile

from nbviz.formats.files.conventions import MAX_SCOPE_DEPTH, Scope, split_scope
from nbviz.ir import Op

_SOURCE_OPS = {
    "ADD": "add",
    "CONV_2D": "conv",
    "CONV_3D": "conv",
    "DEPTHWISE_CONV_2D": "depthwise",
    "FULLY_CONNECTED": "matmul",
    "MUL": "mul",
    "SUB": "sub",
    "TRANSPOSE_CONV": "conv",
}
"""How the name of TensorFlow's op begins, for the ops into which others are fused."""
_TORCH_MODULE = re.compile(r"(?:\w+\.)+(_?[A-Z][A-Za-z0-9]*)(?:_(.*))?")
"""LiteRT Torch writes `torch.nn.modules.linear.Linear_q_proj`."""
_CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")


def assign_scopes(ops: list[Op], types: dict[Scope, str], outer: Scope | None) -> None:
    """Scopes start below the model's own name. A body has no `outer`, and drops all it shares."""
    options = {op: _paths(op) for op in ops if not _unpacks_a_weight(op)}
    mentions = Counter(layer for each in options.values() for layer in {p[:-1] for p in each})
    found = {op: _scope(each, mentions) for op, each in options.items()}
    paths = [path for path, _ in found.values() if path]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))
    start = shared if outer is None else int(shared > 0 and max(map(len, paths)) > 1)
    for op, (path, classes) in reversed(found.items()):
        op.scope = (*(outer or ()), *path[start:])
        for depth, name in enumerate(classes[start:], len(outer or ()) + 1):
            types[op.scope[:depth]] = name
        for var in op.input_vars:
            if var.producer is not None and var.producer not in found:
                var.producer.scope = op.scope


def _unpacks_a_weight(op: Op) -> bool:
    """Such an op belongs to the first layer that reads the weight."""
    is_stored = all(var.role != "value" for var in op.input_vars)
    return is_stored and op.type in ("DENSIFY", "DEQUANTIZE")


def _paths(op: Op) -> list[Scope]:
    """Those of the ops that it may stand for. Converters rename an output of the model."""
    weights = [
        var
        for var in op.input_vars
        if var.role == "parameter" or (var.producer and _unpacks_a_weight(var.producer))
    ]
    for var in (*op.output_vars[:1], *weights[:1]):
        parts = map(split_scope, var.origin.name.split(";"))
        if paths := [path for path in parts if len(path) > 1 or _torch_scope(path)]:
            source = _SOURCE_OPS.get(op.type, "")
            own = [path for path in paths if source and path[-1].lower().startswith(source)]
            return own[::-1] or paths[:1]
    return []


def _scope(paths: list[Scope], mentions: Counter[Scope]) -> tuple[Scope, Scope]:
    """Layers that shared a constant all bear the name of one of them, beside their own."""
    path = min(paths, key=lambda path: mentions[path[:-1]], default=())
    return _torch_scope(path) or (
        tuple(name for name in path[:-1] if not _CALL.fullmatch(name)),
        (),
    )


def _torch_scope(path: Scope) -> tuple[Scope, Scope] | None:
    modules = [found for name in path[:MAX_SCOPE_DEPTH] if (found := _TORCH_MODULE.fullmatch(name))]
    if not modules or len(modules) < len(path):
        return None
    return tuple(found[2] or found[1] for found in modules), tuple(found[1] for found in modules)
