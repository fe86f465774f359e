"""Copy the user's memory just before it is first overwritten, and copy it back at the end."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

import torch
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from nbviz.formats.torch.variables import has_values, is_dense
from nbviz.tensors.adapters.torch_storage import unobserved


@dataclass(slots=True)
class _Allocation:
    storage: torch.UntypedStorage
    size: int
    copies: dict[range, torch.Tensor] = field(default_factory=dict)
    """The bytes that each part held, oldest first."""
    copied: int = 0


class Memory:
    """A model may fill the device, so its weights cannot all be copied ahead of the call."""

    def __init__(self) -> None:
        self._allocations: dict[int, _Allocation] = {}
        self._scattered: dict[int, tuple[torch.Tensor, torch.Tensor | None]] = {}
        """Sparse and other tensors that have no one storage, with their copy."""
        self._lock = threading.RLock()

    def cover(self, tensor: torch.Tensor) -> None:
        """Take charge of a tensor's memory. What is not covered stays as the call leaves it."""
        for part in parts_of(tensor):
            if not is_dense(part):
                self._scattered.setdefault(id(part), (part, None))
            elif id(storage := part.untyped_storage()) not in self._allocations:
                self._allocations[id(storage)] = _Allocation(storage, storage.nbytes())

    def covers(self, tensor: torch.Tensor) -> bool:
        return all(
            id(part.untyped_storage()) in self._allocations
            if is_dense(part)
            else id(part) in self._scattered
            for part in parts_of(tensor)
        )

    def keep(self, tensor: torch.Tensor) -> None:
        """Call this before the tensor is written to."""
        with self._lock, unobserved():
            for part in parts_of(tensor):
                if is_dense(part):
                    self.keep_storage(part.untyped_storage(), span_of(part))
                elif id(part) in self._scattered and self._scattered[id(part)][1] is None:
                    self._scattered[id(part)] = part, part.detach().clone()

    def keep_storage(self, storage: torch.UntypedStorage, span: range | None = None) -> None:
        allocation = self._allocations.get(id(storage))
        if allocation is None:
            return
        whole = range(min(allocation.size, storage.nbytes()))
        # Overlapping parts must not add up to many times the whole.
        is_part = span is not None and allocation.copied + len(span) < allocation.size
        if span in allocation.copies or range(allocation.size) in allocation.copies:
            return
        span = whole[span.start : span.stop] if span is not None and is_part else whole
        if span and span not in allocation.copies:
            with unobserved():
                allocation.copies[span] = _bytes(storage, span).clone()
            allocation.copied += len(span)

    def put_back(self) -> None:
        with unobserved(), torch.no_grad():
            for allocation in self._allocations.values():
                storage = allocation.storage
                if storage.nbytes() != allocation.size:
                    storage.resize_(allocation.size)
                for span, copy in reversed(allocation.copies.items()):
                    present = _bytes(storage, span)
                    if not _are_equal(present, copy):  # The memory may be mapped read-only.
                        present.copy_(copy)
            for tensor, saved in self._scattered.values():
                if saved is not None:
                    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
                        tensor.copy_(saved)
        # The copies may fill a device, so they must not wait for the cycle collector.
        self._allocations, self._scattered = {}, {}


def is_wrapper(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def parts_of(tensor: torch.Tensor) -> list[torch.Tensor]:
    """The tensors that hold its values: a `DTensor`, for one, only wraps its shard."""
    if not is_wrapper(tensor):
        return [] if tensor.is_meta else [tensor]
    if not has_values(tensor) or not is_traceable_wrapper_subclass(tensor):
        return []
    inner = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
    return [part for each in inner if isinstance(each, torch.Tensor) for part in parts_of(each)]


def span_of(tensor: torch.Tensor) -> range:
    """The bytes of its allocation from the tensor's first element to its last."""
    if not is_dense(tensor):
        return range(1)
    reach = sum([(n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True)])
    start, size = tensor.storage_offset(), tensor.element_size()
    return range(start * size, (start + reach + 1) * size)


def _bytes(storage: torch.UntypedStorage, span: range) -> torch.Tensor:
    empty = torch.empty(0, dtype=torch.uint8, device=storage.device)
    return empty.set_(storage, span.start, (len(span),))


def _are_equal(present: torch.Tensor, copy: torch.Tensor) -> bool:
    if len(copy) % 8 == 0 and present.storage_offset() % 8 == 0:  # Eight times as fast.
        present, copy = present.view(torch.int64), copy.view(torch.int64)
    return bool(torch.equal(present, copy))
