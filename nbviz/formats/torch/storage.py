"""What a `Var` says of a tensor that is sparse, nested or quantised."""

from __future__ import annotations

from math import prod

import torch

from nbviz.ir import Storage
from nbviz.tensors.adapters import torch_storage as stored

_SPARSE = {
    getattr(torch, f"sparse_{name}"): f"sparse {name.upper()}"
    for name in ("coo", "csr", "csc", "bsr", "bsc")
}


def storage_of(tensor: torch.Tensor) -> Storage | None:
    """For a tensor that has values. `None` if it is dense."""
    if tensor.is_nested:
        members = stored.member_shapes(tensor)
        entries = sum(map(prod, members))
        return Storage("nested", entries * tensor.element_size(), entries, members)
    if tensor.is_quantized:
        each = "tensor" if tensor.qscheme() == torch.per_tensor_affine else "channel"
        return Storage(f"quantised per {each}", stored.stored_bytes(tensor))
    if form := _SPARSE.get(tensor.layout):
        return Storage(form, stored.stored_bytes(tensor), stored.parts(tensor)[0].numel())
    if stored.is_torchao(tensor):
        return Storage(type(tensor).__name__, stored.stored_bytes(tensor))
    return None


def element_type(tensor: torch.Tensor) -> torch.dtype:
    """That of its stored values, where each element has one."""
    if stored.is_torchao(tensor) and (values := stored.parts(tensor)[0]).shape == tensor.shape:
        return values.dtype
    return tensor.dtype
