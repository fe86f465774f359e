"""The weights of `torch.ao`'s quantised layers, which are packed into opaque objects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from nbviz.tensors.adapters.torch_storage import unobserved

HOLDERS = ("_packed_params", "_all_weight_values")
"""The children that only hold such objects for their layer."""

Weights = dict[str, torch.Tensor]


def is_packed(value: object) -> bool:
    return isinstance(value, torch.ScriptObject) and _class_of(value).startswith(
        ("quantized.", "rnn.CellParams")
    )


def packed_weights(layer: nn.Module) -> Iterator[tuple[Any, Weights]]:
    """Each of its objects, with the weights in it as the float layer would name them."""
    holders = [child for name, child in layer._modules.items() if name in HOLDERS]
    modules = [layer, *(module for holder in holders for module in holder.modules())]
    found = [pair for module in modules for pair in _attributes(module) if is_packed(pair[1])]
    for position, (name, packed) in enumerate(found):
        if name == "param":
            depth, is_reverse = divmod(position, 2 if getattr(layer, "bidirectional", 0) else 1)
            suffix = f"_l{depth}{'_reverse' if is_reverse else ''}"
        else:
            suffix = name.removeprefix("_packed_params").removeprefix("_packed_weight")
        weights = unpacked(packed, suffix)
        if len(getattr(layer, "kernel_size", ())) == 1:  # It is packed as a 2-D convolution.
            with unobserved():
                weights["weight"] = weights["weight"].squeeze(2)
        yield packed, weights


def unpacked(packed: Any, suffix: str = "") -> Weights:
    with unobserved():
        if _class_of(packed).startswith("rnn."):
            from_input, from_state = packed.__getstate__()[0][4]
            return unpacked(from_input, f"_ih{suffix}") | unpacked(from_state, f"_hh{suffix}")
        held = packed.unpack()
        weight, bias = held if isinstance(held, tuple) else (held, None)
        # Weights of 16 bits come back widened.
        weights = {f"weight{suffix}": weight if weight.is_quantized else weight.half()}
    return weights if bias is None else weights | {f"bias{suffix}": bias}


def _attributes(module: nn.Module) -> Any:
    if isinstance(module, torch.jit.ScriptModule):
        return torch._C._jit_debug_module_iterators(module._c)["named_attributes"]
    return vars(module).items()


def _class_of(packed: Any) -> str:
    return str(packed._type().qualified_name()).removeprefix("__torch__.torch.classes.")
