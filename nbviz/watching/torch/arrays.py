"""Reductions of PyTorch's tensors, each on its own device."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from nbviz.history.records import Floats
from nbviz.watching.arrays import Group, sample_size, stride

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_WIDE = (torch.float32, torch.float64)
_BLOCK = 2**16
"""So many elements stay in a CPU's cache, and gain nothing from more threads."""
_USUAL = (*_WIDE, torch.float16, torch.bfloat16)


def plain(tensor: torch.Tensor) -> torch.Tensor | None:
    """This process's elements as a dense tensor of floats, if there are any to read."""
    if type(tensor) not in _PLAIN:
        if (local := getattr(tensor, "_local_tensor", None)) is not None:
            return plain(local)
        has_own_ops = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if (has_own_ops and not tensor.is_nested) or torch.nn.parameter.is_lazy(tensor):
            return None
    if tensor.is_meta or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return None
    tensor = tensor.detach() if tensor.requires_grad else tensor
    if tensor.is_nested or tensor.layout != torch.strided:
        tensor = (tensor.coalesce() if tensor.is_sparse else tensor).values()
    if tensor.dtype in _USUAL:
        return tensor.resolve_neg() if tensor.is_neg() else tensor
    if tensor.is_complex():
        return tensor.abs()
    return tensor.dequantize() if tensor.is_quantized else tensor.float()


def reduced(tensor: torch.Tensor) -> Group:
    """The least, the greatest, the norm, and how many are not zero."""
    wide = tensor.dtype if tensor.dtype in _WIDE else torch.float32
    if not tensor.is_cpu:
        norms = (torch.linalg.vector_norm(tensor, order, dtype=wide) for order in (2, 0))
        return (*torch.aminmax(tensor), *norms)
    # On a CPU, PyTorch counts zeros thirty times as slowly as numpy.
    if tensor.dtype is not wide or torch.get_num_threads() > 2:
        tensor = _flat(tensor).to(wide)
        if torch.get_num_threads() > 2 and tensor.numel() > _BLOCK:
            count = np.count_nonzero(np.from_dlpack(tensor.bool()))
            return (*torch.aminmax(tensor), torch.dot(tensor, tensor).sqrt_(), count)
    return _reduced_in_blocks(np.from_dlpack(tensor).ravel("K"))


def _reduced_in_blocks(array: Any) -> Group:
    """Each block is read from memory once, and three more times from the cache."""
    low, high, squares, count = math.inf, -math.inf, 0.0, 0
    for start in range(0, array.size, _BLOCK):
        block = array[start : start + _BLOCK]
        least, greatest = float(np.minimum.reduce(block)), float(np.maximum.reduce(block))
        low, high = min(low, least), max(high, greatest)
        squares += float(np.vdot(block, block))
        count += block.size if least > 0 else int(np.count_nonzero(block != 0))
    if math.isnan(squares):
        low = high = squares
    return low, high, math.sqrt(squares), count


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    """In the order of memory, which spares a copy of a transposed or channels-last tensor."""
    if not tensor.is_contiguous():
        tensor = tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))
    return tensor.reshape(-1)


def _norms_of_alike(tensors: list[torch.Tensor]) -> Sequence[torch.Tensor]:
    wide = None if tensors[0].dtype in _WIDE else torch.float32
    if not tensors[0].is_cpu:
        return list(torch._foreach_norm(tensors, 2, dtype=wide))
    # There, the norm of millions of elements loses digits, and uses one thread.
    small = [tensor for tensor in tensors if tensor.numel() <= _BLOCK]
    norms = iter(torch._foreach_norm(small, 2, dtype=wide) if small else ())
    large = (_flat(each).to(wide) for each in tensors if each.numel() > _BLOCK)
    roots = (torch.dot(flat, flat).sqrt_() for flat in large)
    return [next(norms if tensor.numel() <= _BLOCK else roots) for tensor in tensors]


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    size = tensor.numel()
    dense = tensor if tensor.is_contiguous() else _flat(tensor).contiguous()
    return dense.as_strided((sample_size(size),), (stride(size),))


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
                torch.cat([_sample(tensors[at]) for at in places]),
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
