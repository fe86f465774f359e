"""Call a module again, as it was called in training."""

from __future__ import annotations

import random
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from nbviz.errors import NbvizError
from nbviz.formats.torch.randomness import generator_kept
from nbviz.watching.calls import MOST_BYTES
from nbviz.watching.hooks import is_ours
from nbviz.watching.torch.arrays import by_kind

MOST_BUFFER_BYTES = 2**16
"""Larger buffers are masks and tables, which a call does not change."""


@dataclass
class RandomState:
    cpu: torch.Tensor
    devices: dict[torch.device, torch.Tensor]
    python: Any
    numpy: Any

    @staticmethod
    def now(devices: set[torch.device]) -> RandomState:
        own = {each: torch.get_device_module(each.type).get_rng_state(each) for each in devices}
        numpy = np.random.get_state(legacy=False)
        return RandomState(torch.get_rng_state(), own, random.getstate(), numpy)

    def set_on_host(self) -> None:
        torch.set_rng_state(self.cpu)
        random.setstate(self.python)
        np.random.set_state(self.numpy)


@dataclass
class Start:
    """All that a call began with, but for the weights."""

    args: Any
    kwargs: Any
    autocast: Mapping[str, torch.dtype | None]
    random: RandomState | None
    buffers: list[tuple[nn.Module, str, torch.Tensor]]


def autocast_now(device_types: tuple[str, ...]) -> dict[str, torch.dtype | None]:
    return {
        each: torch.get_autocast_dtype(each) if torch.is_autocast_enabled(each) else None
        for each in device_types
    }


def copied_inputs(args: Any, kwargs: Any) -> tuple[Any, int]:
    """The model may write to its input, and the loop may fill it with the next batch."""
    copies: dict[int, torch.Tensor] = {}

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in copies:
            kept = tensor.detach()
            is_copied = type(tensor) is torch.Tensor and size_of(tensor) <= MOST_BYTES
            copies[id(tensor)] = (kept.clone() if is_copied else kept).requires_grad_(
                tensor.requires_grad
            )
        return copies[id(tensor)]

    return tree_map_only(torch.Tensor, copy, (args, kwargs)), sum(map(size_of, copies.values()))


def size_of(tensor: torch.Tensor) -> int:
    return int(tensor.numel() * tensor.element_size())


def copied_buffers(holders: list[nn.Module]) -> list[tuple[nn.Module, str, torch.Tensor]]:
    """A forward pass that goes bad leaves NaN in the running statistics."""
    small = [
        (module, name, buffer)
        for module in holders
        for name, buffer in module._buffers.items()
        if type(buffer) is torch.Tensor and buffer.dtype != torch.bool
        if buffer.layout == torch.strided and size_of(buffer) <= MOST_BUFFER_BYTES
    ]
    with torch.no_grad():
        copies = by_kind(lambda each: torch._foreach_mul(each, 1), [each[2] for each in small])
    return [(module, name, copy) for (module, name, _), copy in zip(small, copies, strict=True)]


@contextmanager
def restarted(start: Start, devices: set[torch.device]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(RandomState.now(set()).set_on_host)
        states = start.random.devices if start.random else {}
        for device in devices:
            stack.enter_context(generator_kept(device, states.get(device)))
        if start.random is not None:
            start.random.set_on_host()
        for module, name, copy in start.buffers:
            stack.callback(module._buffers.__setitem__, name, module._buffers[name])
            module._buffers[name] = copy
        for device_type, dtype in start.autocast.items():
            stack.enter_context(torch.autocast(device_type, dtype, enabled=dtype is not None))
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            alone = stack.enter_context(_Alone())
            stack.callback(alone.report)
        yield


class _Alone(TorchDispatchMode):  # type: ignore[misc]
    """The other ranks are not replaying, so a collective would wait for ever."""

    has_refused = False

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.has_refused = self.has_refused or "c10d" in op.namespace
        self.report()
        return op(*args, **kwargs or {})

    def report(self) -> None:
        if self.has_refused:
            raise NbvizError("the model exchanges data with other ranks")


@contextmanager
def users_hooks_muted(root: nn.Module) -> Iterator[None]:
    """They would count and log a call that the loop never made. Libraries' hooks make weights."""
    with ExitStack() as stack:
        for module in root.modules():
            for name in ("_forward_pre_hooks", "_forward_hooks"):
                if table := vars(module).get(name):
                    stack.callback(vars(module).__setitem__, name, table)
                    vars(module)[name] = OrderedDict(
                        (key, hook)
                        for key, hook in table.items()
                        if is_ours(key) or str(getattr(hook, "__module__", "")).startswith("torch.")
                    )
        yield


def tensors_of(output: Any) -> list[torch.Tensor]:
    if isinstance(output, torch.Tensor):
        return [output]
    leaves = tree_leaves(output)
    if len(leaves) == 1 and hasattr(leaves[0], "__dataclass_fields__"):
        leaves = tree_leaves(getattr(leaves[0], "__dict__", ()))
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


def recorded_loss(gradients: dict[int, torch.Tensor | None], output: Any) -> torch.Tensor:
    """Stands for the loss, which is outside the model, by handing back the gradients it gave."""
    outputs = tensors_of(output)
    places = list(gradients) or [at for at, each in enumerate(outputs) if each.requires_grad]
    given = [gradients.get(place) for place in places]
    return _RecordedLoss.apply(given, *(outputs[place] for place in places))


class _RecordedLoss(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, gradients: list[Any], *outputs: torch.Tensor) -> torch.Tensor:
        context.gradients, context.outputs = gradients, outputs
        return torch.zeros(())

    @staticmethod
    def backward(context: Any, _: torch.Tensor) -> tuple[Any, ...]:
        pairs = zip(context.gradients, context.outputs, strict=True)
        return None, *(torch.full_like(y, 1 / y.numel()) if g is None else g for g, y in pairs)
