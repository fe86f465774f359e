"""Undo whatever a traced call does to the user's model, tensors and random state."""

from __future__ import annotations

import copy
import operator
from collections import deque
from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from nbviz.readers.torch.objects import attributes
from nbviz.readers.torch.variables import has_values, is_dense


class Journal(ExitStack):
    """Each `keep_` method notes a state, and leaving the `with` block brings them all back."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: set[Hashable] = set()

    def keep_generator(self, generator: torch.Generator) -> None:
        if self._is_new(generator):
            self.callback(generator.set_state, generator.get_state())

    def keep_device_random_state(self, device: torch.device) -> None:
        if device.type not in ("cpu", "meta") and self._is_new(device):
            self.enter_context(torch.random.fork_rng([device], device_type=device.type))

    def keep_module(self, module: torch.nn.Module) -> None:
        """Its attributes, `training` among them, and its tables of weights, children and hooks."""
        state = vars(module)
        self.callback(_refill, state, dict(state))
        tables = [value for value in state.values() if isinstance(value, dict | set)]
        self.callback(_refill_all, [(table, copy.copy(table) if table else ()) for table in tables])

    def keep_members(self, value: Any) -> None:
        """What a list, a dict or an object such as a key-value cache holds, one level deep."""
        for holder in (value, attributes(value)):
            if isinstance(holder, list | dict | set | deque):
                members = dict(holder) if isinstance(holder, dict) else list(holder)
                self.callback(_refill, holder, members)

    def keep_elements(self, tensor: torch.Tensor) -> None:
        """The values of a tensor that is about to be overwritten."""
        owner = tensor if tensor._base is None else tensor._base
        if owner.grad_fn is None and self._is_new(id(owner)):
            self.callback(_cut_history, owner)
        if not tensor.is_inference() and self._is_new(("version", id(owner))):
            # Otherwise autograd would refuse a backward pass that the user has yet to run.
            self.enter_context(torch.autograd._unsafe_preserve_version_counter(owner))
        if not has_values(tensor):
            return
        elements = tensor.detach()
        place: Hashable = id(tensor)
        if is_dense(tensor):
            self.keep_property(tensor, "data")  # `resize_` and `t_` change its shape.
            # An expanded axis repeats one element, and torch refuses to copy into it.
            elements = elements[tuple(slice(None if step else 1) for step in tensor.stride())]
            place = tensor.data_ptr(), tensor.shape, tensor.stride()
        if self._is_new(("elements", place)):
            self.callback(_copy_back, elements, elements.clone())

    def keep_array(self, array: np.ndarray[Any, Any]) -> None:
        """The values of a tensor that is now open to writes from numpy."""
        self.callback(_copy_array_back, array, array.copy())

    def keep_property(self, tensor: torch.Tensor, name: str) -> None:
        """`data`, `grad` or `requires_grad`, before it is set."""
        if tensor.is_leaf and self._is_new((name, id(tensor))):
            self.callback(setattr, tensor, name, getattr(tensor, name))

    def _is_new(self, key: Hashable) -> bool:
        known = key in self._kept
        self._kept.add(key)
        return not known


def _refill_all(tables: list[tuple[Any, Any]]) -> None:
    for table, members in tables:
        if table or members:
            _refill(table, members)


def _refill(holder: Any, members: Any) -> None:
    unchanged = len(holder) == len(members) and all(map(operator.is_, holder, members))
    if unchanged and isinstance(members, dict):
        unchanged = all(map(operator.is_, holder.values(), members.values()))
    if not unchanged:
        holder.clear()
        (holder.extend if isinstance(holder, list | deque) else holder.update)(members)


def _copy_back(tensor: torch.Tensor, saved: torch.Tensor) -> None:
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        tensor.copy_(saved)


def _copy_array_back(array: np.ndarray[Any, Any], saved: np.ndarray[Any, Any]) -> None:
    if not np.array_equal(array, saved, equal_nan=True):  # Its memory may be read-only.
        array[...] = saved


def _cut_history(tensor: torch.Tensor) -> None:
    if tensor.grad_fn is not None:
        tensor.detach_()
