"""Give each weight of a model on `meta` the reader of the tensor that transformers would load."""

from __future__ import annotations

from collections import defaultdict
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key

from nbviz.errors import NbvizError
from nbviz.formats.checkpoints.checkpoint import Checkpoint, Weight
from nbviz.formats.checkpoints.names import natural
from nbviz.formats.checkpoints.tree import weight_var
from nbviz.formats.checkpoints.weights import without_values
from nbviz.formats.files.running import stored_weights
from nbviz.ir import Program, Var
from nbviz.tensors.source import Array
from nbviz.tensors.stored import StoredArray

_NOT_SAVED = "the checkpoint does not hold it"
_COMPUTED = "it is computed when the model is built, and is not saved"

Part = tuple[str, str, Weight]
"""A saved tensor's name, the converter's pattern that it matches, and the tensor."""


def bind_weights(program: Program, model: Any, checkpoint: Checkpoint) -> None:
    state = model.state_dict(keep_vars=True)
    transforms = get_model_conversion_mapping(model)
    renamings = [each for each in transforms if isinstance(each, WeightRenaming)]
    converters = [each for each in transforms if isinstance(each, WeightConverter)]
    rename = partial(rename_source_key, base_model_prefix=model.base_model_prefix)
    saved: dict[int, Weight] = {}  # By the id of the model's tensor, since tied ones are one.
    converted: dict[str, list[Part]] = defaultdict(list)
    for key, weight in sorted(checkpoint.weights().items(), key=lambda item: natural(item[0])):
        name, pattern = rename(key, renamings, converters, meta_state_dict=state)
        if name not in state and key in state:
            name, pattern = key, None
        if name in state and pattern is not None:
            converted[name].append((key, pattern, weight))
        elif name in state:
            saved.setdefault(id(state[name]), weight)
    recipes: dict[str, tuple[Any, str, list[Part]]] = {}
    for first, parts in converted.items():
        converter = next(each for each in converters if parts[0][1] in each.source_patterns)
        for target in converter.target_patterns:
            name = first.replace(converter.target_patterns[0], target)
            recipes[name] = converter, first, parts
    for var in stored_weights(program):
        if var.name in recipes:
            _bind_converted(var, model, *recipes[var.name])
        elif var.name in state:
            _bind(var, saved.get(id(state[var.name])) or without_values(_NOT_SAVED))
        else:
            var.absent = _COMPUTED
    program.note_absent_weights()


def _bind(var: Var, weight: Weight) -> None:
    saved = weight_var(var.name, weight, var.role)
    if saved.shape not in (None, var.shape):
        var.absent = "the checkpoint holds it in another shape"
    elif saved.absent:
        var.absent = saved.absent
    else:
        var.stored, var.absent, var.dtype = saved.stored, None, saved.dtype


def _bind_converted(var: Var, model: Any, converter: Any, first: str, parts: list[Part]) -> None:
    """The model stacks or splits what was saved, as it does the matrices of experts."""
    for _, _, weight in parts:
        if not isinstance(weight, StoredArray):
            var.absent = weight.info.absent
            return
    arrays = [(key, pattern, each) for key, pattern, each in parts if isinstance(each, StoredArray)]
    dtype = arrays[0][2].dtype

    def read() -> Array:
        conversion = deepcopy(converter)
        for key, pattern, array in arrays:
            conversion.add_tensor(first, key, pattern, partial(_as_tensor, array))
        try:
            result = conversion.convert(first, model=model, config=model.config)[var.name]
        except (KeyError, RuntimeError, ValueError) as error:
            raise NbvizError(f"transformers cannot make it of what was saved: {error}") from error
        tensor = (result[0] if isinstance(result, list) else result).contiguous()
        if tuple(tensor.shape) != var.shape:
            raise NbvizError("the checkpoint holds it in another shape")
        return np.asarray(tensor.view(torch.uint8).numpy().view(dtype))

    var.stored, var.absent, var.dtype = read, None, dtype.name


def _as_tensor(stored: StoredArray) -> Any:
    array = np.array(stored(), order="C")
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))
