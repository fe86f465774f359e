"""Trace a model inside `DistributedDataParallel` without the other ranks."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from nbviz.ir import Shareable

ALONE = Shareable(
    "Nothing was exchanged with other ranks, so buffers and gradients are this rank's own."
)


def bypass_replication(modules: Iterable[nn.Module]) -> bool:
    """DDP's reducer counts passes in C++, and its broadcasts would wait for the other ranks.

    The snapshot takes the new `forward` away again. Returns whether there was any to replace.
    """
    wrappers = [each for each in modules if isinstance(each, nn.parallel.DistributedDataParallel)]
    for wrapper in wrappers:
        vars(wrapper)["forward"] = partial(_forward_alone, wrapper)
    return bool(wrappers)


def _forward_alone(self: Any, *inputs: Any, **kwargs: Any) -> Any:
    if self.device_ids:
        device = torch.device(self.device_type, self.device_ids[0])
        inputs, kwargs = tree_map_only(torch.Tensor, lambda x: x.to(device), (inputs, kwargs))
    return self.module(*inputs, **kwargs)
