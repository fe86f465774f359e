"""Tensors that take the place of the user's, where autograd would change those for good."""

from __future__ import annotations

import dataclasses
from collections import UserDict
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from nbviz.formats.call import Call
from nbviz.formats.live.state.holders import replaced
from nbviz.formats.torch.objects import walk
from nbviz.formats.torch.snapshot import TorchSnapshot
from nbviz.formats.torch.tensor_state import is_leaf


class _Alias(torch.autograd.Function):  # type: ignore[misc]
    """The same memory, with a history of its own. It is no leaf, so it may be changed in place."""

    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor, anchor: torch.Tensor) -> torch.Tensor:
        return tensor.clone() if tensor.is_inference() else tensor.data

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, None]:
        return (gradient if ctx.needs_input_grad[0] else None), None


def with_stand_ins(
    call: Call, snapshot: TorchSnapshot, *, on_meta: bool
) -> tuple[Call, dict[int, torch.Tensor]]:
    """The call to make, and the user's tensor for the id of each stand-in."""
    given = [value for _, value in walk((call.args, call.kwargs), "")]
    tensors = [value for value in given if isinstance(value, torch.Tensor)]
    inputs = _stand_ins(tensors, lambda tensor: _for_input(tensor, call.backward, on_meta))
    held = {} if torch.is_inference_mode_enabled() else _stand_ins(snapshot.tensors, _for_held)
    snapshot.replace(inputs, within={id(part) for value in given for part in _holders(value)})
    snapshot.replace(held)
    args, values = replaced((call.args, tuple(call.kwargs.values())), held | inputs)
    originals = {
        id(made[id(tensor)]): tensor
        for made, among in ((held, snapshot.tensors), (inputs, tensors))
        for tensor in among
        if id(tensor) in made
    }
    kwargs = dict(zip(call.kwargs, values, strict=True))
    return dataclasses.replace(call, args=args, kwargs=kwargs), originals


def _holders(value: Any) -> tuple[Any, ...]:
    return value, value.data if isinstance(value, UserDict) else getattr(value, "__dict__", None)


def _stand_ins(
    tensors: list[torch.Tensor], make: Callable[[torch.Tensor], torch.Tensor | None]
) -> dict[int, torch.Tensor]:
    made = {}
    for tensor in tensors:
        # A jagged tensor keeps its values in attributes, which a stand-in could not share.
        is_wanted = not (id(tensor) in made or isinstance(tensor, nn.Parameter) or tensor.is_nested)
        if is_wanted and (own := make(tensor)) is not None:
            vars(own).update(vars(tensor))
            if (is_leaf(tensor) or tensor.retains_grad) and own.device == tensor.device:
                own.grad = tensor.grad
            made[id(tensor)] = own
    return made


def _for_held(tensor: torch.Tensor) -> torch.Tensor | None:
    """A write in place would rewrite the history of a result or a view, which cannot be undone."""
    if not is_leaf(tensor):
        return _alias(tensor)
    is_view = tensor._base is not None and tensor.is_floating_point() and not tensor.requires_grad
    return tensor.data if is_view else None


def _for_input(tensor: torch.Tensor, backward: bool, on_meta: bool) -> torch.Tensor | None:
    moved = tensor.detach().to("meta") if on_meta and not tensor.is_meta else None
    if backward and tensor.is_floating_point() and not (tensor.requires_grad and moved is None):
        return _alias(tensor if moved is None else moved)
    return moved


def _alias(tensor: torch.Tensor) -> torch.Tensor:
    with torch.enable_grad():
        return _Alias.apply(tensor, torch.empty(0, requires_grad=True))
