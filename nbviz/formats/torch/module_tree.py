"""A module that has not been run: its layers and their weights, with no data flow."""

from __future__ import annotations

import torch
from torch import nn

from nbviz.formats.live.notes import NOT_RUN
from nbviz.formats.torch.dialect import DIALECT
from nbviz.formats.torch.members import buffer_names, class_name, joined, own_members, uncompiled
from nbviz.formats.torch.packed import packed_weights
from nbviz.formats.torch.variables import stored_var
from nbviz.ir import Op, Program, Role, Var


def read_module_tree(root: nn.Module) -> Program:
    root = uncompiled(root)
    program = Program(class_name(root), format="PyTorch modules", dialect=DIALECT)
    program.notes.append(NOT_RUN)
    _Reader(program).add(root, "", ())
    return program


class _Reader:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._weights: dict[int, Var] = {}
        self._seen: set[nn.Module] = set()

    def add(self, module: nn.Module, path: str, scope: tuple[str, ...]) -> None:
        self._seen.add(module)
        members = list(own_members(module))
        children = [(name, child) for name, child in members if isinstance(child, nn.Module)]
        op = Op(class_name(module), scope=scope, name=path)
        buffers = buffer_names(module)
        for name, member in members:
            if name in buffers or isinstance(member, nn.Parameter):
                role: Role = "buffer" if name in buffers else "parameter"
                op.inputs[name] = [self._weight(joined(path, name), member, role)]
        for _, weights in packed_weights(module):
            for name, weight in weights.items():
                op.inputs[name] = [self._weight(joined(path, name), weight, "parameter")]
        if settings := module.extra_repr():
            op.attrs["settings"] = settings
        if op.inputs or not children:
            self._program.global_block().add(op)
        if scope:
            self._program.scope_types[scope] = class_name(module)
        # As in a trace, a member of a list is `layers.0`, and the list is no level of its own.
        is_list = bool(scope) and isinstance(module, nn.ModuleList | nn.ModuleDict)
        for name, child in children:
            inner = (*scope[:-1], joined(scope[-1], name)) if is_list else (*scope, name)
            if child not in self._seen:
                self.add(child, joined(path, name), inner)

    def _weight(self, name: str, tensor: torch.Tensor, role: Role) -> Var:
        if id(tensor) not in self._weights:
            var = self._weights[id(tensor)] = stored_var(name, tensor, role)
            self._program.global_block().vars[name] = var
            if role == "parameter":
                self._program.parameters.append(var)
        return self._weights[id(tensor)]
