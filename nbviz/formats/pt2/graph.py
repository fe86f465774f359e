"""An exported graph as the ops that the live `ExportedProgram` gives."""

from __future__ import annotations

import re
from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.files.conventions import MAX_SCOPE_DEPTH, Scope
from nbviz.formats.files.damage import TOO_DEEP, damaged
from nbviz.formats.files.documents import checked, field
from nbviz.formats.pt2.values import Name, attribute, declare, decode, leaves, literal
from nbviz.formats.pt2.weights import Weights
from nbviz.ir import Block, Op, Program, Role, Var
from nbviz.ir.validate import MAX_BLOCK_DEPTH
from nbviz.privacy import user_location

_STORED: dict[str, Role] = {
    "parameter": "parameter",
    "buffer": "buffer",
    "tensor_constant": "constant",
}
_BODY_LABELS = {"cond": ("then", "else"), "while_loop": ("condition", "body")}
_FOLDER = re.compile(r'(?<=File )"[^"]*[/\\]')
_MODULE = re.compile(r"((?:[^,(\[]|[(\[][^)\]]{0,200}[)\]])*+),(.*),([^,]*)")
"""A key, a path and a class. The first two may hold `slice(0, 2, None)`."""


def add_exported(program: Program, module: dict[str, Any], weights: Weights, scope: Scope) -> None:
    graph, signature = field(module, "graph", dict), field(module, "signature", dict)
    block, inputs = program.global_block(), field(graph, "inputs", list)
    specs = field(signature, "input_specs", list)
    if len(specs) != len(inputs):
        raise damaged("its signature does not list each input of its graph")
    reader = _GraphReader(block, graph, scope, ())
    for argument, spec in zip(inputs, specs, strict=True):
        name = decode(argument)
        kind = next(iter(checked(spec, dict, "an input's spec")), "")
        if not isinstance(name, Name):
            own = field(field(spec, kind, dict), "name", str, "constant")
            program.feeds.append(literal(own, attribute(name), "value"))
            continue
        var = declare(name, graph)
        if kind in _STORED:
            target = field(spec[kind], f"{kind}_name", str)
            var.name, var.role = ".".join((*scope, target)), _STORED[kind]
            first = weights.bind(target, var)
            program.parameters += [var] * (first is var and kind == "parameter")
            var = first
        elif kind == "user_input":
            program.feeds.append(var)
        else:
            var.role = "constant" if kind == "custom_obj" else "holder"
        reader.values[name] = block.vars[var.name] = var
    results, specs = reader.read(), field(signature, "output_specs", list)
    if len(specs) != len(results):
        raise damaged("its signature does not list each output of its graph")
    for var, spec in zip(results, specs, strict=True):
        if checked(spec, dict, "an output's spec").keys() & {"user_output", "loss_output"}:
            program.fetches.append(var)


class _GraphReader:
    def __init__(
        self, block: Block, graph: dict[str, Any], model: Scope, callers: tuple[Scope, ...]
    ) -> None:
        """`callers` are the scopes of the ops around this graph."""
        if len(callers) > MAX_BLOCK_DEPTH:
            raise NbvizError(TOO_DEEP)
        self.values: dict[str, Var] = {}
        self._block, self._graph, self._model, self._callers = block, graph, model, callers
        self._scopes: dict[str, Scope] = {}

    def read(self) -> list[Var]:
        """Add the graph's ops to the block, and return its outputs."""
        for node in field(self._graph, "nodes", list):
            self._add(node)
        outputs = leaves(decode(field(self._graph, "outputs", list)))
        return [
            self._value(each) if isinstance(each, Name) else literal(f"out[{at}]", each, "constant")
            for at, each in enumerate(outputs)
        ]

    def _value(self, name: str) -> Var:
        if name not in self.values:
            raise damaged(f"it reads {name!r} before anything gives it")
        return self.values[name]

    def _add(self, node: object) -> None:
        metadata = field(node, "metadata", dict, {})
        op = Op(_op_type(field(node, "target", str)), name=field(node, "name", str, ""))
        op.location = _location(field(metadata, "stack_trace", str, ""))
        scope = self._scope(field(metadata, "nn_module_stack", str, ""))
        op.scope = scope[len(self._callers[-1]) :] if self._callers else scope
        bodies, operands = [], []
        for slot, argument in _named(field(node, "inputs", list)):
            if "as_graph" in argument:
                bodies.append(field(argument["as_graph"], "graph", dict))
                continue
            members = list(leaves(value := decode(argument)))
            for var in (self._value(each) for each in members if isinstance(each, Name)):
                operands.append(var)
                op.inputs.setdefault(_slot_for(var, slot, op), []).append(var)
            if value is not None and not all(isinstance(each, Name) for each in members):
                op.attrs[slot] = attribute(value)
        labels = iter(_BODY_LABELS.get(op.type, ()))
        op.blocks = [self._body(op, each, next(labels, "body"), operands, scope) for each in bodies]
        names = [
            each for each in leaves(decode(field(node, "outputs", list))) if isinstance(each, Name)
        ]
        if results := {str(name): declare(name, self._graph) for name in names}:
            op.outputs["out"] = list(results.values())
            op.name = op.name or str(names[0])
            self.values |= results
        self._block.add(op)

    def _body(
        self, op: Op, graph: dict[str, Any], label: str, operands: list[Var], scope: Scope
    ) -> Block:
        body = self._block.program.create_block(self._block, label)
        reader = _GraphReader(body, graph, self._model, (*self._callers, scope))
        names = [
            each for each in leaves(decode(field(graph, "inputs", list))) if isinstance(each, Name)
        ]
        # A body that runs once reads the last operands as they are; a loop's does not.
        if op.type == "cond" or op.type.startswith("wrap"):
            reader.values = dict(zip(reversed(names), reversed(operands), strict=False))
        for name in names:
            if name not in reader.values:
                var = reader.values[name] = body.vars[name] = declare(name, graph)
                body.args.append(var)
        body.results = reader.read()
        return body

    def _scope(self, stack: str) -> Scope:
        if stack not in self._scopes:
            scope, outer = self._model, ""
            for entry in stack.split(";")[:MAX_SCOPE_DEPTH]:
                if (module := _MODULE.fullmatch(entry)) and module[2] not in ("", outer):
                    scope, outer = (*scope, module[2].removeprefix(f"{outer}.")), module[2]
                    self._block.program.scope_types[scope] = module[3].rpartition(".")[2]
            self._scopes[stack] = scope
        return self._scopes[stack]


def _location(stack: str) -> str | None:
    """The user's innermost line, or else PyTorch's own."""
    frames = [line for line in stack.splitlines() if "<eval_with_key>" not in line][::-1]
    return user_location(frames) or user_location(_FOLDER.sub('"', line) for line in frames)


def _op_type(target: str) -> str:
    """`add` for `torch.ops.aten.add.Tensor`, and for `_operator.add`."""
    parts = target.split(".")
    name = parts[3] if parts[:2] == ["torch", "ops"] and len(parts) > 3 else parts[-1]
    return (name[2:-2] if name.startswith("__") else name) or "op"


def _named(inputs: list[Any]) -> list[tuple[str, dict[str, Any]]]:
    """The arguments of a higher-order op have no names, and those of an operator only letters."""
    names = [field(each, "name", str) for each in inputs]
    names = ["", ""] if names == ["a", "b"] else names
    spare = ["input", "other", *(f"arg{at}" for at in range(2, len(names)))]
    if "self" in names and "input" not in names:
        names[names.index("self")] = "input"
    return [(name or spare[at], field(inputs[at], "arg", dict)) for at, name in enumerate(names)]


def _slot_for(var: Var, slot: str, op: Op) -> str:
    """A weight's own name says more than `mat2` does."""
    own = var.name.rpartition(".")[2] if var.role in ("parameter", "buffer") else ""
    return own if own.isidentifier() and own not in op.inputs else slot
