"""From torch's tensors and arguments to `Var`s and plain attributes."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch._subclasses import FakeTensor

from nbviz.formats.live.tracing import callable_name, plain
from nbviz.formats.torch.compat import source_name
from nbviz.formats.torch.storage import element_type, storage_of
from nbviz.ir import Dim, Op, Role, Var
from nbviz.tensors.adapters import torch_storage


def new_var(name: str, tensor: torch.Tensor, role: Role = "value") -> Var:
    """A `Var` with the tensor's shape and dtype, and none of its values."""
    if isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin):
        return Var(name, role=role, absent="a lazy module makes it on its first call")
    shape = torch_storage.shape_of(tensor) if tensor.is_nested else shape_of(tensor.shape)
    var = Var(name, shape, dtype_name(tensor.dtype), role=role)
    if role == "parameter":
        var.trainable = tensor.requires_grad
    if not has_values(tensor):
        var.absent = "meta and fake tensors have no values"
    elif storage := storage_of(tensor):
        var.storage, var.dtype = storage, dtype_name(element_type(tensor))
    return var


def has_values(tensor: torch.Tensor) -> bool:
    return not (tensor.is_meta or isinstance(tensor, FakeTensor))


def is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


def stored_var(name: str, tensor: torch.Tensor, role: Role) -> Var:
    """A `Var` that reads the live tensor when it is asked for its values."""
    var = new_var(name, tensor, role)
    if var.absent is None:
        var.stored = lambda: tensor
    return var


def shape_of(sizes: Any) -> list[Dim]:
    return [size if type(size) is int else _symbol(size) for size in sizes]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def add_operand(op: Op, slot: str, var: Var) -> str:
    """Add an input, and return its slot. A weight's own name says more than `mat2` does."""
    if var.role in ("parameter", "buffer"):
        own = var.name.rpartition(".")[2]
        slot = own if own.isidentifier() and own not in op.inputs else slot
    op.inputs.setdefault(slot, []).append(var)
    return slot


def attribute(value: Any) -> Any:
    return plain(value, _convert)


def index_text(index: Any) -> str:
    """An index as it is written between brackets."""
    if isinstance(index, tuple):
        return ", ".join(map(index_text, index))
    if isinstance(index, slice):
        bounds = (index.start, index.stop, index.step)[: 2 if index.step is None else 3]
        return ":".join("" if bound is None else index_text(bound) for bound in bounds)
    return str(attribute(index))


def _symbol(size: torch.SymInt) -> Dim:
    """A symbolic size, with the names that the user gave to `torch.export.Dim`."""
    shapes = size.node.shape_env
    names = {
        str(symbol): shapes.source_name_to_debug_name.get(source_name(sources[0]), str(symbol))
        for symbol in size.node.expr.free_symbols
        if (sources := shapes.var_to_sources.get(symbol))
    }
    text = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), str(size))
    return int(text) if text.isdigit() else text


def _convert(value: Any) -> Any:
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format | torch.device):
        return str(value).removeprefix("torch.")
    if isinstance(value, torch.SymInt):
        return _symbol(value)
    if isinstance(value, torch.SymFloat | torch.SymBool | torch.fx.Node):
        return str(value)
    if isinstance(value, slice):
        return index_text(value)
    return "..." if value is Ellipsis else callable_name(value)
