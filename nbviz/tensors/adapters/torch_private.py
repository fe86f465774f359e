"""PyTorch's private names. Each has a stand-in, so that plain tensors are read on any release."""

from __future__ import annotations

from contextlib import nullcontext
from operator import attrgetter
from typing import Any

import torch


def _private(name: str, stand_in: object) -> Any:
    try:
        return attrgetter(name)(torch)
    except AttributeError:
        return stand_in


def _never(_: object) -> bool:
    return False


without_torch_function = _private("_C.DisableTorchFunction", nullcontext)
without_dispatch_modes = _private("_C._DisableTorchDispatch", nullcontext)
without_transforms = _private("_C._DisableFuncTorch", nullcontext)
is_in_transform = _private("_C._functorch.is_functorch_wrapped_tensor", _never)
is_functionalized = _private("_is_functional_tensor", _never)
is_zero_tensor = _private("Tensor._is_zerotensor", _never)
default_device_type = _private("_C._get_default_device", lambda: "cpu")
FakeTensor = _private("_subclasses.FakeTensor", ())
