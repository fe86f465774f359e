"""A model that has not been run: its layers and their weights, with no data flow."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import jax

from nbviz.formats.jax.dialect import DIALECT
from nbviz.formats.jax.libraries import Weight, children, descendants, weights_of
from nbviz.formats.live.notes import NOT_RUN
from nbviz.ir import Op, Program, Var


def read_module_tree(root: Any) -> Program:
    program = Program(type(root).__name__, format="JAX modules", dialect=DIALECT)
    program.notes.append(NOT_RUN)
    block, modules = program.global_block(), dict(descendants(root))
    held: dict[str, dict[str, list[Var]]] = defaultdict(dict)
    for library in weights_of({"": root}):
        for weight in library.weights:
            var = block.vars[weight.name] = _stored(weight)
            program.parameters += [var] if var.role == "parameter" else []
            owner = _owner(weight.name, modules)
            held[owner][weight.name.removeprefix(f"{owner}.")] = [var]
    scopes: dict[str, tuple[str, ...]] = {"": ()}
    for path, module in modules.items():
        is_list = type(module).__name__ in ("List", "Dict") and path not in held
        if path and not is_list:  # As in a trace, `layers.0` is one level.
            owner = _owner(path, scopes)
            scopes[path] = (*scopes[owner], path.removeprefix(f"{owner}."))
            program.scope_types[scopes[path]] = type(module).__name__
        if path in scopes and (path in held or not any(children(module))):
            block.add(Op(type(module).__name__, held[path], scope=scopes[path], name=path))
    return program


def _owner(path: str, among: dict[str, Any]) -> str:
    while (path := path.rpartition(".")[0]) not in among:
        pass
    return path


def _stored(weight: Weight) -> Var:
    var = Var(weight.name, weight.array.shape, str(weight.array.dtype), role=weight.role)
    if isinstance(weight.array, jax.ShapeDtypeStruct):
        var.absent = "a ShapeDtypeStruct has no values"
    else:
        var.stored = lambda: weight.array
    return var
