"""What a module holds, whether or not it is registered."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from nbviz.readers.torch.objects import walk

_BOOKKEEPING = frozenset(vars(nn.Module()))


def uncompiled(module: nn.Module) -> nn.Module:
    """The module that `torch.compile` wrapped, or else the module itself."""
    return module._orig_mod if type(module).__name__ == "OptimizedModule" else module


def class_name(module: nn.Module) -> str:
    is_script = isinstance(module, torch.jit.ScriptModule)
    return str(module.original_name if is_script else type(module).__name__)


def own_members(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Its weights and children, then whatever it keeps in plain attributes, lists and dicts."""
    for registry in (module._parameters, module._buffers, module._modules):
        for name, member in registry.items():
            if member is not None:
                yield name, uncompiled(member) if isinstance(member, nn.Module) else member
    for name, value in vars(module).items():
        if name in _BOOKKEEPING:
            continue
        if isinstance(value, torch.Tensor | nn.Module | list | tuple | dict | set):
            yield from walk(value, name, into_objects=False)


def joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
