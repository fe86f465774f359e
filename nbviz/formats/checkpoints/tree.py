"""The tree of modules that the names of weights tell, as a program with no data flow."""

from __future__ import annotations

from collections import defaultdict
from itertools import islice
from typing import Any

from nbviz.formats.checkpoints.checkpoint import (
    Checkpoint,
    Keys,
    Module,
    Weight,
    dotted,
    is_optimizer,
    is_plain_list,
    walk,
)
from nbviz.formats.checkpoints.dialect import DIALECT
from nbviz.formats.checkpoints.names import is_buffer, scope_of, usual_order
from nbviz.ir import Op, Program, Role, Var
from nbviz.ir.var import Storage
from nbviz.tensors.dtypes import dtype_name, kind_of
from nbviz.tensors.stored import StoredArray

MOST_SETTINGS = 1000
"""In one box."""
MOST_MEMBERS = 24
"""A larger dict in a config, such as its labels, is one setting."""


def module_tree(checkpoint: Checkpoint, name: str) -> Program:
    """An op for each module that holds weights, and one for each document of settings."""
    program = Program(name, format=checkpoint.format, dialect=DIALECT)
    block = program.global_block()
    sorted_out = _Contents(checkpoint.content)
    for title, document in {**checkpoint.settings, "settings": sorted_out.settings}.items():
        if document:
            block.add(Op(title, attrs=_attributes(document)))
    weights = sorted_out.weights
    names = list(weights) if checkpoint.is_ordered else sorted(weights, key=usual_order)
    held: dict[str, dict[str, list[Var]]] = defaultdict(dict)
    made: dict[object, Var] = {}
    for path in names:
        weight, role = weights[path]
        # Tied weights are one view of one storage.
        identity = weight if isinstance(weight, StoredArray) and weight.nbytes else path
        if identity not in made:
            made[identity] = weight_var(path, weight, role)
            program.parameters += [made[identity]] * (role == "parameter")
        block.vars[path] = made[identity]
        owner, _, slot = path.rpartition(".")
        held[owner or f".{path}"][slot] = [made[identity]]
    for owner, inputs in held.items():
        is_lone = owner.startswith(".")  # A weight at the top is a box of its own.
        scope, module = scope_of(owner), sorted_out.modules.get("" if is_lone else owner)
        op = Op(_label(scope), inputs, scope=scope, name=owner.removeprefix("."))
        if module is not None and (not is_lone or len(module) == len(held)):
            op.type, op.attrs = module.class_name, _attributes(module.settings)
        block.add(op)
    for path, module in sorted_out.modules.items():
        if path:
            program.scope_types[scope_of(path)] = module.class_name
    program.notes += checkpoint.notes
    program.note_absent_weights()
    return program


def weight_var(name: str, weight: Weight, role: Role) -> Var:
    if isinstance(weight, StoredArray):
        var = Var(name, weight.shape, dtype_name(weight.dtype), role=role, read=weight)
        if packing := weight.packing:
            var.dtype, var.storage = packing.dtype, Storage(packing.form, packing.nbytes)
        return var
    info = weight.info
    if None in info.shape:
        return Var(name, role=role, absent=info.absent)
    var = Var(name, info.shape, info.dtype, role=role, absent=info.absent)
    var.storage = None if info.nbytes is None else Storage(info.dtype, info.nbytes)
    return var


class _Contents:
    """The content of a checkpoint, by dotted name."""

    def __init__(self, content: Any) -> None:
        self.weights: dict[str, tuple[Weight, Role]] = {}
        self.modules: dict[str, Module] = {}
        self.settings: dict[str, Any] = {}
        declared: dict[Keys, set[str]] = {}
        state: Keys | None = None
        for keys, node in walk(content):
            if state is not None and keys[: len(state)] != state:
                state = None
            if isinstance(node, Weight):
                own = declared.get(keys[:-1])
                is_parameter = _is_parameter(keys, node) if own is None else keys[-1] in own
                name = dotted(keys) or "tensor"
                while name in self.weights:
                    name += f" #{len(self.weights)}"
                self.weights[name] = (
                    node,
                    "parameter" if is_parameter and state is None else "buffer",
                )
            elif isinstance(node, Module):
                self.modules[dotted(keys)] = node
                if node.parameters is not None:
                    declared[keys] = node.parameters
            elif is_optimizer(node):
                state = keys if state is None else state
            elif not isinstance(node, dict | list) or (node and is_plain_list(node)):
                self.settings[dotted(keys)] = node


def _is_parameter(keys: Keys, weight: Weight) -> bool:
    own = dotted(keys[-1:]).rpartition(".")[2]
    if is_buffer(own, len(weight.shape if isinstance(weight, StoredArray) else ())):
        return False
    if isinstance(weight, StoredArray) and kind_of(weight.dtype) in ("int", "bool"):
        return "weight" in own or own.endswith("blocks")  # Else it is a count, an index or a seed.
    return True


def _label(scope: tuple[str, ...]) -> str:
    """The module's own name. Its number would keep a stack of layers from folding."""
    names = (part.partition(".")[0] for part in reversed(scope))
    return next((name for name in names if not name.isdecimal()), "weights")


def _attributes(document: dict[Any, Any]) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    for key, value in islice(document.items(), MOST_SETTINGS):
        if (
            isinstance(value, dict)
            and value
            and (len(value) <= MOST_MEMBERS or "config" in str(key))
        ):
            attributes |= {f"{key}.{inner}": held for inner, held in _attributes(value).items()}
        else:
            attributes[str(key)] = value
    if len(document) > MOST_SETTINGS:
        attributes["…"] = f"{len(document) - MOST_SETTINGS:,} more"
    return attributes
