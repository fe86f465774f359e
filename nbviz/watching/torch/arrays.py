"""Reductions of PyTorch's tensors, each on its own device."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from nbviz.history.records import Floats
from nbviz.watching.arrays import Group, sample_size, stride

_WIDE = (torch.float32, torch.float64)
_USUAL = (*_WIDE, torch.float16, torch.bfloat16)


def plain(tensor: torch.Tensor) -> torch.Tensor | None:
    """This process's elements as a dense tensor of floats, if there are any to read."""
    if type(tensor) is not torch.Tensor and type(tensor) is not torch.nn.Parameter:
        if (local := getattr(tensor, "_local_tensor", None)) is not None:
            return plain(local)
        has_own_ops = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if (has_own_ops and not tensor.is_nested) or torch.nn.parameter.is_lazy(tensor):
            return None
    if tensor.is_meta or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return None
    tensor = tensor.detach()
    if tensor.is_nested or tensor.layout != torch.strided:
        tensor = (tensor.coalesce() if tensor.is_sparse else tensor).values()
    if tensor.dtype in _USUAL:
        return tensor
    if tensor.is_complex():
        return tensor.abs()
    return tensor.dequantize() if tensor.is_quantized else tensor.float()


def reduced(tensor: torch.Tensor) -> Group:
    """The least, the greatest, the norm, and how many are not zero."""
    wide = tensor.dtype if tensor.dtype in _WIDE else torch.float32
    if not tensor.is_cpu:
        norms = (torch.linalg.vector_norm(tensor, order, dtype=wide) for order in (2, 0))
        return (*torch.aminmax(tensor), *norms)
    # On a CPU, PyTorch counts zeros twenty times as slowly as numpy does.
    flat = _flat(tensor)
    count = np.count_nonzero(np.from_dlpack(flat.bool()))
    return (*torch.aminmax(flat), _cpu_norm(flat), count)


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    """In the order of memory, which spares a copy of a transposed or channels-last tensor."""
    if not tensor.is_contiguous():
        tensor = tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))
    return tensor.reshape(-1)


def _cpu_norm(flat: torch.Tensor) -> torch.Tensor:
    """Both faster and nearer the truth than `vector_norm`."""
    wide = flat if flat.dtype in _WIDE else flat.float()
    return torch.dot(wide, wide).sqrt_()


def _norms_of_alike(tensors: list[torch.Tensor]) -> Sequence[torch.Tensor]:
    if tensors[0].is_cpu:
        return [_cpu_norm(_flat(tensor)) for tensor in tensors]
    wide = None if tensors[0].dtype in _WIDE else torch.float32
    norms: Sequence[torch.Tensor] = torch._foreach_norm(tensors, 2, dtype=wide)
    return norms


def alike(tensors: Sequence[Any]) -> list[list[int]]:
    """The places of those that one kernel can take together."""
    groups = defaultdict(list)
    for place, tensor in enumerate(tensors):
        if isinstance(tensor, torch.Tensor):
            groups[tensor.device, tensor.dtype].append(place)
    return list(groups.values())


def by_kind(
    work: Callable[[list[torch.Tensor]], Sequence[Any]], tensors: Sequence[torch.Tensor]
) -> list[Any]:
    results: dict[int, Any] = {}
    for places in alike(tensors):
        results.update(zip(places, work([tensors[place] for place in places]), strict=True))
    return [results[place] for place in range(len(tensors))]


class TorchArrays:
    def norms(self, tensors: Sequence[Any]) -> Group:
        return by_kind(_norms_of_alike, tensors)

    def samples(self, tensors: Sequence[Any]) -> Any:
        return [
            (
                places,
                [sample_size(tensors[at].numel()) for at in places],
                torch.cat([_flat(tensors[at])[:: stride(tensors[at].numel())] for at in places]),
            )
            for places in alike(tensors)
        ]

    def distances(self, before: Any, after: Any) -> Group:
        found: dict[int, Any] = {}
        for (places, sizes, old), (_, _, new) in zip(before, after, strict=True):
            change = new - old if new.dtype in _WIDE else new.float() - old.float()
            found.update(zip(places, torch._foreach_norm(change.split(sizes)), strict=True))
        return [found[place] for place in range(len(found))]

    def scalar(self, value: Any) -> Any | None:
        if not isinstance(value, torch.Tensor) or value.numel() != 1:
            return None
        tensor = plain(value)
        return None if tensor is None else tensor.reshape(()).clone()

    def read(self, numbers: Group) -> Floats:
        values = np.array(
            [0.0 if isinstance(each, torch.Tensor) else each for each in numbers], float
        )
        by_device: dict[torch.device, list[list[int]]] = defaultdict(list)
        for places in alike(numbers):
            by_device[numbers[places[0]].device].append(places)
        for device, groups in by_device.items():
            wide = torch.float32 if device.type == "mps" else torch.float64
            stacks = [torch.stack([numbers[at] for at in places]).to(wide) for places in groups]
            values[np.concatenate(groups)] = torch.cat(stacks).tolist()
        return values

    def is_at_hand(self, numbers: Group) -> bool:
        return all(getattr(number, "is_cpu", True) for number in numbers)
