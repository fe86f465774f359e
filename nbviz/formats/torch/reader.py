"""The ways into this package, and which source goes where."""

from __future__ import annotations

import sys
from types import ModuleType

import torch
from torch.export import ExportedProgram

from nbviz.formats.call import Call
from nbviz.formats.live.state.code import package_of
from nbviz.formats.torch.autograd import read_autograd
from nbviz.formats.torch.converting import converted
from nbviz.formats.torch.eager import outer_names, trace_call
from nbviz.formats.torch.fx import read_exported, read_graph
from nbviz.formats.torch.module_tree import read_module_tree
from nbviz.formats.torch.objects import walk
from nbviz.formats.torch.snapshot import TorchSnapshot
from nbviz.ir import Program


def is_program(obj: object) -> bool:
    return isinstance(obj, ExportedProgram | torch.fx.GraphModule | torch.fx.Graph)


def load(source: object) -> Program | None:
    if isinstance(source, ExportedProgram):
        return read_exported(source)
    if isinstance(source, torch.fx.GraphModule):
        return read_graph(source.graph, source)
    if isinstance(source, torch.fx.Graph):
        return read_graph(source, source.owning_module)
    if isinstance(source, torch.nn.Module):
        return read_module_tree(source)
    found = walk(source, "out", into_objects=False)
    outputs = {name: value for name, value in found if isinstance(value, torch.Tensor)}
    return read_autograd(outputs) if outputs else None


def trace(source: object, call: Call) -> Program | None:
    if isinstance(source, ExportedProgram):
        source = source.module()
    if isinstance(source, torch.nn.Module) or (callable(source) and _is_ours(source, call)):
        return trace_call(source, converted(source, call) if call.converts else call)
    return None


def _is_ours(function: object, call: Call) -> bool:
    """A function could be JAX's as well. Its arguments decide, its names, or what it reaches."""
    if "jax" not in sys.modules:
        return True
    roots = (call.args, call.kwargs), (function, outer_names(function))
    # Inputs that are to be converted say little of the function.
    for root in roots[:: -1 if call.converts else 1]:
        values = [value for _, value in walk(root, "")]
        if any(value is torch or isinstance(value, torch.nn.Module) for value in values):
            return True
        if any(map(_is_jaxs, values)):
            return False
        if any(isinstance(value, torch.Tensor) for value in values):
            return True
    with TorchSnapshot() as reached:
        reached.note(function)
    return bool(reached.tensors or reached.modules)


def _is_jaxs(value: object) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else type(value).__module__
    return package_of(home) in ("jax", "jaxlib")
