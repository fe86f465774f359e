"""All of a tensor but its elements: its shape and memory, and what autograd knows of it."""

from __future__ import annotations

from contextlib import suppress

import torch

from nbviz.formats.torch.memory import is_wrapper
from nbviz.formats.torch.variables import is_dense

_HOOK_TABLES = ("_backward_hooks", "_post_accumulate_grad_hooks")


class TensorState:
    __slots__ = (
        "counter",
        "data",
        "grad",
        "hook_tables",
        "is_leaf",
        "requires_grad",
        "tensor",
        "version",
    )

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self.data = tensor.data if is_dense(tensor) and not is_wrapper(tensor) else None
        self.is_leaf, self.requires_grad = is_leaf(tensor), tensor.requires_grad
        self.grad = tensor.grad if self.is_leaf or tensor.retains_grad else None
        self.hook_tables = [getattr(tensor, name) for name in _HOOK_TABLES]
        self.version = None if tensor.is_inference() else tensor._version
        if self.version is not None:
            self.counter = torch.autograd._unsafe_preserve_version_counter(tensor)

    def put_data_back(self) -> None:
        tensor = self.tensor
        if self.is_leaf and not is_leaf(tensor) and tensor._base is None:
            tensor.detach_()
        if self.data is not None and not _are_same_view(tensor, self.data):
            tensor.data = self.data

    def put_autograd_back(self) -> None:
        tensor = self.tensor
        if tensor.requires_grad != self.requires_grad and is_leaf(tensor):
            tensor.requires_grad_(self.requires_grad)
        if (is_leaf(tensor) or tensor.retains_grad) and tensor.grad is not self.grad:
            tensor.grad = self.grad
        for name, table in zip(_HOOK_TABLES, self.hook_tables, strict=True):
            if table is None and getattr(tensor, name):
                getattr(tensor, name).clear()
        if self.version is not None and tensor._version != self.version:
            # Otherwise autograd would refuse a backward pass that the user has yet to run.
            self.counter.__exit__()


def is_leaf(tensor: torch.Tensor) -> bool:
    with suppress(RuntimeError):  # Raised for a view whose base was written to under `no_grad`.
        return bool(tensor.is_leaf)
    return False


def _are_same_view(one: torch.Tensor, other: torch.Tensor) -> bool:
    return (
        one.untyped_storage() is other.untyped_storage()
        and one.dtype is other.dtype
        and one.size() == other.size()
        and one.stride() == other.stride()
        and one.storage_offset() == other.storage_offset()
    )
