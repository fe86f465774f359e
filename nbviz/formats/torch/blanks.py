"""Which elements of a tensor are uninitialised memory, or were computed from some."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from nbviz.formats.torch import calls
from nbviz.formats.torch.compat import unwrapped
from nbviz.formats.torch.memory import is_wrapper, span_of
from nbviz.formats.torch.variables import is_dense
from nbviz.tensors.adapters.torch_storage import unobserved

_ALLOCATORS = frozenset(
    {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
)
_PLACING = {
    "copy_": "src",
    "index_copy_": "source",
    "index_fill_": "value",
    "index_put_": "values",
    "masked_fill_": "value",
    "masked_scatter_": "source",
    "put_": "source",
    "scatter_": "src",
    "setitem": "value",
}
"""Writes that may reach only a part of their target, with the argument that they put there."""
_UPDATING = ("add", "sub", "mul", "div", "clamp", "index_add", "scatter_add", "scatter_reduce")
"""How the names begin of the writes that read their target first."""


@dataclass(slots=True)
class _Allocation:
    mask: torch.Tensor
    element_size: int
    is_zeroed: bool = False
    """Whether its blanks are still the zeros that they were filled with."""


class Blanks:
    """Fresh memory is filled with zeros, so that nothing left in it by others can show."""

    def __init__(self) -> None:
        self._allocations = weakref.WeakKeyDictionary[object, _Allocation]()

    def has_any(self, tensor: torch.Tensor) -> bool:
        if (allocation := self._allocation(tensor := unwrapped(tensor))) is None:
            return False
        with unobserved():
            if (mask := self._mask(tensor)) is None:
                return bool(allocation.mask.any())
            if not mask.any():
                return False
            if not allocation.is_zeroed or not (_bits(tensor).ne(0) & mask).any():
                return True
        del self._allocations[tensor.untyped_storage()]  # A kernel that we cannot see wrote them.
        return False

    def update(
        self,
        function: Any,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        written: list[torch.Tensor],
        made: list[torch.Tensor],
    ) -> None:
        """Call this after each op, with the tensors that it wrote to and those that it made."""
        name = calls.op_type(function)
        if name not in _ALLOCATORS and not self._allocations:
            return
        with unobserved():
            if name in _ALLOCATORS:
                for tensor in map(unwrapped, made + written):
                    self._allocate(tensor)
            elif written:
                for target in written:
                    self._write(name, calls.bind(function, args, kwargs), target)
            elif fresh := [tensor for tensor in made if self._allocation(tensor) is None]:
                self._compute(function, args, kwargs, fresh)

    def _allocate(self, tensor: torch.Tensor) -> None:
        self._mark(tensor, True)
        if allocation := self._allocation(tensor):
            tensor.data.zero_()
            allocation.is_zeroed = True

    def _write(self, name: str, arguments: dict[str, Any], target: torch.Tensor) -> None:
        read = [value for slot, value in arguments.items() if slot != "out"]
        ignores_first = "out" not in arguments or arguments.get("beta") == 0
        is_tainted = any(map(self.has_any, calls.flat_tensors(read[ignores_first:])))
        is_wrapped, target = unwrapped(target) is not target, unwrapped(target)
        if is_tainted:
            self._mark(target, False)
        if (allocation := self._allocation(target)) is None:
            return
        is_update = name.startswith(_UPDATING) and "out" not in arguments
        is_update = (is_update and arguments.get("beta") != 0) or bool(arguments.get("accumulate"))
        allocation.is_zeroed &= not (is_tainted or is_update)
        if (mask := self._mask(target)) is None:
            del self._allocations[target.untyped_storage()]
        elif is_update:
            mask |= is_tainted
        elif name in _PLACING and not is_wrapped and "reduce" not in arguments:
            slot = _PLACING[name] if _PLACING[name] in arguments else "value"
            placed = self._blank_elements(arguments[slot])
            _, *others = (arguments | {slot: placed}).values()
            getattr(mask, "__setitem__" if name == "setitem" else name)(*others)
        else:
            mask.fill_(is_tainted)

    def _compute(
        self, function: Any, args: Sequence[Any], kwargs: dict[str, Any], fresh: list[torch.Tensor]
    ) -> None:
        """An element of a result is blank if it changes when the blanks of the operands do."""
        name, operands = (
            calls.op_type(function),
            list(calls.flat_tensors([*args, *kwargs.values()])),
        )
        if name.endswith("_like") or any(unwrapped(tensor) is not tensor for tensor in operands):
            return
        if name == "getitem" and (mask := self._mask(args[0])) is not None:
            self._mark(fresh[0], mask[args[1]])
            return
        if not (blank := [tensor for tensor in operands if self.has_any(tensor)]):
            return
        try:
            moved = {id(t): t + self._blank_elements(t).to(t.dtype) for t in blank}
            args, kwargs = calls.map_values((tuple(args), kwargs), lambda v: moved.get(id(v), v))
            with torch.random.fork_rng({tensor.device for tensor in fresh if tensor.is_cuda}):
                others = list(
                    calls.flat_tensors(function(*args, **kwargs | _own_generator(kwargs)))
                )
            for tensor, other in zip(fresh, others, strict=True):
                self._mark(tensor, ~torch.isclose(tensor, other, 0, 0, equal_nan=True))
        except (RuntimeError, IndexError, ValueError):  # Even that depends on the blanks.
            for tensor in fresh:
                self._mark(tensor, True)

    def _blank_elements(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return False
        mask = self._mask(value)
        return (
            torch.full_like(value, self.has_any(value), dtype=torch.bool)
            if mask is None
            else mask.clone()
        )

    def _mark(self, tensor: torch.Tensor, blanks: torch.Tensor | bool) -> None:
        if not _is_plain(tensor):
            return
        storage, size = tensor.untyped_storage(), tensor.element_size()
        if storage not in self._allocations:
            mask = torch.zeros(storage.nbytes() // size, dtype=torch.bool, device=tensor.device)
            self._allocations[storage] = _Allocation(mask, size)
        if blanks is not False and (mask := self._mask(tensor)) is not None:
            mask |= blanks

    def _allocation(self, tensor: torch.Tensor) -> _Allocation | None:
        if not self._allocations or not _is_plain(tensor):
            return None
        return self._allocations.get(tensor.untyped_storage())

    def _mask(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """The view of its allocation's mask that the tensor is of its memory, if there is one."""
        allocation = self._allocation(tensor)
        if allocation is None or allocation.element_size != tensor.element_size():
            return None
        if span_of(tensor).stop > len(allocation.mask) * allocation.element_size:
            return None
        return allocation.mask.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _is_plain(tensor: torch.Tensor) -> bool:
    is_special = tensor.is_meta or tensor.is_quantized or is_wrapper(tensor)
    return is_dense(tensor) and not is_special and unwrapped(tensor) is tensor


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    """Floats of one byte have hardly any ops."""
    return tensor.detach().view(torch.uint8) if tensor.element_size() == 1 else tensor.detach()


def _own_generator(kwargs: dict[str, Any]) -> dict[str, None]:
    return {"generator": None} if "generator" in kwargs else {}
