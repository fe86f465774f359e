"""The module that each node came from, as exporters record it."""

from __future__ import annotations

import re
from itertools import takewhile

from onnx import NodeProto

from nbviz.formats.files.conventions import MAX_SCOPE_DEPTH, Scope, child_scope, split_scope
from nbviz.ir import Block, Op, Var
from nbviz.privacy import user_location

_PATH = re.compile(r"[\w.:/ \[\]()-]*")


class Scopes:
    def __init__(self) -> None:
        self.types: dict[Scope, str] = {}
        self._known: dict[str, Scope] = {}

    def annotate(self, op: Op, node: NodeProto) -> bool:
        """Set the scope and location of `op`, and say whether the node tells its scope."""
        if entries := node.metadata_props:
            metadata = {entry.key: entry.value for entry in entries}
            stack = metadata.get("pkg.torch.onnx.stack_trace", "")
            op.location = user_location(reversed(stack.splitlines()))
            if namespace := metadata.get("namespace"):
                op.scope = self._from_namespace(namespace.rpartition("/")[0])
                return True
        elif stack := node.doc_string:
            op.location = user_location(stack.splitlines())
        # Converters from TensorFlow join the names of fused ops with semicolons.
        path, slash, _ = op.name.partition(";")[0].rpartition("/")
        if path not in self._known:
            self._known[path] = split_scope(path) if _PATH.fullmatch(path) else ()
        op.scope = self._known[path]
        return bool(slash)

    def _from_namespace(self, namespace: str) -> Scope:
        """Read `: Model/layers.0: pkg.Block/layers.0.fc: pkg.Linear`."""
        if namespace not in self._known:
            scope: Scope = ()
            parent = ""
            for module in namespace.split("/")[:MAX_SCOPE_DEPTH]:
                path, _, kind = module.partition(": ")
                if path:
                    scope = child_scope(scope, parent, path)
                if kind:
                    self.types[scope] = kind.rpartition(".")[2]
                parent = path
            self._known[namespace] = scope
        return self._known[namespace]


def adopt_strays(block: Block, strays: set[Op]) -> None:
    """Put each op that an export pass added, with no scope, in the scope of its readers."""
    if not strays or len(strays) == len(block.ops):
        return
    wanted: dict[Var, Scope] = {}
    for op in reversed(block.ops):
        if op in strays:
            op.scope = _common([wanted[var] for var in op.output_vars if var in wanted])
        for slot in op.inputs.values():
            for var in slot:
                if var.producer in strays:
                    wanted[var] = _common([wanted.get(var, op.scope), op.scope])


def start_at(block: Block, outer: Scope) -> None:
    """Make the scopes of a body relative to the op that owns it."""
    for op in block.ops:
        op.scope = op.scope[len(_common([op.scope, outer])) :]


def _common(scopes: list[Scope]) -> Scope:
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*scopes, strict=False))
    return tuple(names[0] for names in levels)
