"""What differs between the versions of PyTorch, from 2.5 on."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch._C import _functorch

from nbviz.readers.patching import patched


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor beneath `vmap` and `grad`. From 2.7 on, this is `torch.func.debug_unwrap`."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor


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
