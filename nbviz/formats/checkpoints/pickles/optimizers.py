"""An optimizer saves its state by number. Give each entry its parameter's name, if that is sure."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

from nbviz.formats.checkpoints.checkpoint import dotted, is_optimizer, walk, weights_in
from nbviz.formats.checkpoints.names import is_buffer
from nbviz.ir import Shareable
from nbviz.tensors.dtypes import kind_of
from nbviz.tensors.source import Index
from nbviz.tensors.stored import StoredArray

MOST_OPTIMIZERS = 8
MOST_MODELS = 16
_BY_SHAPE = Shareable("The optimizer's state was matched to the parameters by order and shape.")

Parameters = list[tuple[str, Index]]


def name_optimizer_state(content: Any) -> list[str]:
    """Renames in place, and returns what the user should know of it."""
    found = (node for _, node in walk(content) if is_optimizer(node))
    notes: list[str] = []
    for optimizer in list(islice(found, MOST_OPTIMIZERS)):
        state, groups = optimizer["state"], optimizer["param_groups"]
        names = _saved_names(groups)
        if not names:
            matches = [_match(state, groups, model) for model in _models(content)]
            # A model and its moving average fit alike, and must then agree.
            sure = {tuple(match.items()) for match in matches if match}
            names = dict(sure.pop()) if len(sure) == 1 else {}
            notes = [_BY_SHAPE] if names else notes
        if state.keys() <= names.keys() and len(set(names.values())) == len(names):
            optimizer["state"] = {names[number]: held for number, held in state.items()}
    return notes


def _saved_names(groups: list[dict[Any, Any]]) -> dict[int, str]:
    """An optimizer that was given `named_parameters()` has kept them."""
    names: dict[int, str] = {}
    for group in groups:
        if not isinstance(given := group.get("param_names"), list):
            return {}
        names.update(zip(group["params"], map(str, given), strict=False))
    return names


def _models(content: Any) -> list[Parameters]:
    """The parameters of each state dict at the top of the checkpoint, and of the top itself."""
    if not isinstance(content, dict):
        return []
    held = [weights_in(value) for value in content.values() if not _has_optimizer(value)]
    top = {dotted((key,)): value for key, value in content.items()}
    return list(islice(filter(None, map(_parameters, [*held, top])), MOST_MODELS))


def _has_optimizer(value: Any) -> bool:
    return any(is_optimizer(node) for _, node in walk(value))


def _parameters(weights: dict[str, Any]) -> Parameters:
    first_names: dict[StoredArray, str] = {}  # A tied weight is one parameter.
    for name, weight in weights.items():
        is_real = isinstance(weight, StoredArray) and kind_of(weight.dtype) in ("float", "complex")
        if is_real and not is_buffer(name.rpartition(".")[2], len(weight.shape)):
            first_names.setdefault(weight, name)
    return [(name, weight.shape) for weight, name in first_names.items()]


def _match(state: dict[Any, Any], groups: list[Any], model: Parameters) -> dict[int, str]:
    """Each group must fit the model's order in one way only, among what the others leave."""
    pending = [group["params"] for group in groups]
    names: dict[int, str] = {}
    for _ in range(2):
        unsure = []
        for numbers in pending[:MOST_MODELS]:
            shapes = [_shape(state.get(number)) for number in numbers]
            earliest = _fit(shapes, model)
            if earliest is None or earliest != (_fit(shapes[::-1], model[::-1]) or [])[::-1]:
                unsure.append(numbers)
                continue
            names.update(zip(numbers, earliest, strict=True))
            taken = set(earliest)
            model = [parameter for parameter in model if parameter[0] not in taken]
        pending = unsure + pending[MOST_MODELS:]
    return {} if pending else names


def _shape(held: Any) -> Index | None:
    """Of a parameter, as its moments have it. `None` if it has none yet."""
    moments = held.values() if isinstance(held, dict) else ()
    shapes = [moment.shape for moment in moments if isinstance(moment, StoredArray)]
    return max(shapes, key=len, default=None)


def _fit(shapes: Sequence[Index | None], model: Parameters) -> list[str] | None:
    """The earliest parameters that have these shapes, in this order."""
    remaining, names = iter(model), []
    for shape in shapes:
        name = next((name for name, own in remaining if shape in (None, own)), None)
        if name is None:
            return None
        names.append(name)
    return names
