"""Leave a device's random numbers as they were.

cuDNN's recurrent layers draw their dropout from a state of their own. It cannot be copied, and any
write to CUDA's generator seeds it anew.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

RECURRENT = frozenset({"gru", "lstm", "rnn_relu", "rnn_tanh"})


@contextmanager
def generator_kept(device: torch.device, state: torch.Tensor | None = None) -> Iterator[None]:
    """Within, it goes on from `state` if one is given."""
    if device.type != "cuda":
        with torch.random.fork_rng([device], device_type=device.type):
            if state is not None:
                torch.get_device_module(device.type).set_rng_state(state, device)
            yield
        return
    # The call draws from a copy, so nothing has to be written back.
    generator = torch.cuda.default_generators[device.index]
    own, copy = generator.graphsafe_get_state(), generator.clone_state()
    if state is not None:
        copy.set_state(state)
    generator.graphsafe_set_state(copy)
    try:
        yield
    finally:
        generator.graphsafe_set_state(own)


@contextmanager
def without_cudnns_dropout(arguments: Mapping[str, Any]) -> Iterator[None]:
    """For a recurrent op. PyTorch's own kernels draw from the generator."""
    was_enabled = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = was_enabled and not (
        arguments.get("dropout") and arguments.get("train")
    )
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = was_enabled
