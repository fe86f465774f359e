"""The graph of a model that could not be traced: its modules and weights, with no data flow."""

from __future__ import annotations

from collections import defaultdict

from nbviz.history.records import Model, Part
from nbviz.ir import Op, Program, Var


def graph_of_parts(model: Model) -> Program:
    program = Program(model.name, format="Modules and weights")
    block = program.global_block()
    classes = {part.name: part.description for part in model.parts if part.kind == "module"}
    weights: dict[str, list[Part]] = defaultdict(list)
    for part in model.parts:
        if part.kind == "weight":
            weights[part.name.rpartition(".")[0]].append(part)
    parents = {name.rpartition(".")[0] for name in classes}
    for name in dict.fromkeys([*classes, *weights]):
        scope = tuple(name.split(".")) if name else ()
        if scope and classes.get(name):
            program.scope_types[scope] = classes[name]
        if name in weights or name not in parents:
            op = Op(classes.get(name) or "weights", scope=scope)
            for part in weights[name]:
                shape = [int(dim) for dim in part.description.split("×") if dim.isdecimal()]
                var = block.vars[part.name] = Var(part.name, shape, role="parameter")
                op.inputs[part.name.rpartition(".")[2]] = [var]
                program.parameters.append(var)
            block.add(op)
    return program
