"""What differs between the versions of PyTorch, from 2.5 on."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch._C import _functorch

from nbviz.formats.live.patching import patched


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor beneath `vmap` and `grad`. From 2.7 on, this is `torch.func.debug_unwrap`."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor


def mapped_axes(tensor: torch.Tensor) -> list[int]:
    """The axes of `unwrapped(tensor)` that `vmap` hides."""
    axes: list[int] = []
    while _functorch.is_functorch_wrapped_tensor(tensor):
        if _functorch.is_batchedtensor(tensor):
            hidden = _functorch.maybe_get_bdim(tensor)
            axes = [hidden, *(axis + (axis >= hidden) for axis in axes)]
        tensor = _functorch.get_unwrapped(tensor)
    return axes


def compiler_off() -> AbstractContextManager[Any]:
    """Run compiled code eagerly, without marking it as code to skip from then on."""
    if hasattr(torch.compiler, "set_stance"):
        stance: AbstractContextManager[Any] = torch.compiler.set_stance("force_eager")
        return stance
    frames = torch._dynamo.eval_frame
    switch = frames._maybe_set_eval_frame
    return patched(frames, "_maybe_set_eval_frame", lambda callback: switch(None))


def source_name(source: Any) -> str:
    """Where a symbolic size comes from. `name` is a method up to 2.9."""
    return str(source.name() if callable(source.name) else source.name)


def subclasses_allowed() -> AbstractContextManager[Any]:
    """In 2.5, `as_subclass` fails under any dispatch mode."""
    original = torch.Tensor.as_subclass

    def as_subclass(tensor: torch.Tensor, cls: type) -> Any:
        with torch._C._DisableTorchDispatch():
            return original(tensor, cls)

    if torch.__version__ >= "2.7":
        return nullcontext()
    return patched(torch.Tensor, "as_subclass", as_subclass)


class PackedError(Exception):
    """Unpacking a saved tensor would run the user's code, such as a checkpointed forward pass."""


def saved_value(node: Any, field: str) -> Any:
    raw = getattr(node, f"_raw{field}", None)
    members = raw if isinstance(raw, tuple) else (raw,)
    if any(getattr(member, "unpack_hook", None) for member in members):
        raise PackedError
    with _NoHooks():  # In 2.5, a saved tensor does not tell whether it has hooks.
        return getattr(node, field)


class _NoHooks(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, *_: Any) -> Any:
        raise PackedError
