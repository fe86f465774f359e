"""What a module holds, whether or not it is registered."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any

import torch
from torch import nn

from nbviz.formats.live import keras_layers
from nbviz.formats.torch.objects import walk
from nbviz.formats.torch.packed import HOLDERS

_BOOKKEEPING = frozenset(vars(nn.Module()))


def uncompiled(module: nn.Module) -> nn.Module:
    """The module that `torch.compile` wrapped, or else the module itself."""
    return module._orig_mod if type(module).__name__ == "OptimizedModule" else module


def class_name(module: nn.Module) -> str:
    is_script = isinstance(module, torch.jit.ScriptModule)
    return str(module.original_name if is_script else type(module).__name__)


def own_members(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Its weights and children, then whatever it keeps in plain attributes, lists and dicts."""
    if keras_layers.is_layer(module):
        yield from _keras_members(module)
        return
    for registry in (module._parameters, module._buffers, module._modules):
        for name, member in registry.items():
            if member is not None and name not in HOLDERS:
                yield name, uncompiled(member) if isinstance(member, nn.Module) else member
    for name, value in vars(module).items():
        if name in _BOOKKEEPING:
            continue
        if isinstance(value, torch.Tensor | nn.Module | list | tuple | dict | set):
            yield from walk(value, name, into_objects=False)


def buffer_names(module: nn.Module) -> Container[str]:
    if keras_layers.is_layer(module):
        return {name for name, _, role in keras_layers.own_variables(module) if role == "buffer"}
    buffers: Container[str] = module._buffers
    return buffers


def _keras_members(layer: Any) -> Iterator[tuple[str, Any]]:
    """Keras registers every variable below a layer with that layer, and all as parameters."""
    if type(layer).__name__ == "TorchModuleWrapper":
        yield "module", layer.module
        return
    for name, variable, _ in keras_layers.own_variables(layer):
        yield name, variable.value
    yield from keras_layers.sublayers(layer)


def joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
