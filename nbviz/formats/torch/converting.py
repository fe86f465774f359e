"""Inputs of any framework and precision, as the tensors that a model wants."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import nn

from nbviz.formats.call import Call
from nbviz.formats.torch.calls import map_values
from nbviz.formats.torch.eager import outer_names
from nbviz.tensors import as_array
from nbviz.tensors.adapters import is_tensor


def converted(source: Any, call: Call) -> Call:
    """On the device of the model's first weight, and in a precision that its weights have."""
    owners = [source] if isinstance(source, nn.Module) else outer_names(source).values()
    models = [m for m in (getattr(source, "__self__", None), *owners) if isinstance(m, nn.Module)]
    weights = [w for model in models for w in model.parameters() if w.is_floating_point()]
    dtypes = {weight.dtype for weight in weights}

    def convert(value: Any) -> Any:
        if not is_tensor(value):
            return value
        tensor = value if isinstance(value, torch.Tensor) else _from_foreign(value)
        if weights and tensor.is_floating_point() and tensor.dtype not in dtypes:
            tensor = tensor.to(weights[0].dtype)
        return tensor.to(weights[0].device) if weights else tensor

    args, kwargs = map_values((call.args, dict(call.kwargs)), convert)
    return dataclasses.replace(call, args=args, kwargs=kwargs)


def _from_foreign(value: Any) -> torch.Tensor:
    array = as_array(value)
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    tensor = torch.from_numpy(np.array(array, order="C"))
    # JAX's indices have 32 bits, and many of torch's ops take only 64.
    return tensor.long() if tensor.dtype == torch.int32 and hasattr(value, "at") else tensor
