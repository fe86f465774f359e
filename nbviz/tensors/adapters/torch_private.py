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


def _guard(name: str) -> Any:
    found = _private(name, None)
    return found if hasattr(found, "__enter__") else nullcontext


def _never(_: object) -> bool:
    return False


without_torch_function = _guard("_C.DisableTorchFunction")
without_dispatch_modes = _guard("_C._DisableTorchDispatch")
without_transforms = _guard("_C._DisableFuncTorch")
is_in_transform = _private("_C._functorch.is_functorch_wrapped_tensor", _never)
is_functionalized = _private("_is_functional_tensor", _never)
is_zero_tensor = _private("Tensor._is_zerotensor", _never)
default_device_type = _private("_C._get_default_device", lambda: "cpu")
FakeTensor = _private("_subclasses.FakeTensor", ())
