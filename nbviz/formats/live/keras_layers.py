"""What a Keras 3 layer holds, on any backend."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from nbviz.errors import NbvizError
from nbviz.ir import Role

_QUANTISED = ("kernel", "embeddings")
"""These are weights even once they are integers, which cannot be trained."""


def layer_classes() -> tuple[type, ...]:
    """Keras's base class, if Keras is imported."""
    layer = getattr(sys.modules.get("keras"), "Layer", None)
    return () if layer is None else (layer,)


def is_layer(value: object) -> bool:
    return issubclass(type(value), layer_classes())


def is_inner_graph(layer: object, caller: object) -> bool:
    """A `Sequential` runs its layers through a model of its own making."""
    return is_layer(caller) and _attributes(caller).get("_functional") is layer


def sublayers(layer: Any) -> Iterator[tuple[str, Any]]:
    """By attribute, or by their own names where they have none, as in a functional model."""
    attributes: dict[int, str] = {}
    for name, value in _attributes(layer).items():
        if not name.startswith("_"):
            for path, member in with_members(name, value):
                attributes.setdefault(id(member), path)
    for child in layer._layers:
        if not is_inner_graph(child, layer) and type(child).__name__ != "InputLayer":
            yield attributes.get(id(child), child.name), child


def own_variables(layer: Any) -> Iterator[tuple[str, Any, Role]]:
    """A frozen weight is still a parameter. Moving statistics and seeds are buffers."""
    attributes = {id(value): name for name, value in vars(layer).items() if name[0] != "_"}
    learned = set(map(id, layer._trainable_variables))
    seeds = [generator.state for generator in layer._seed_generators]
    for variable in (*layer._trainable_variables, *layer._non_trainable_variables, *seeds):
        is_weight = id(variable) in learned or variable.name in _QUANTISED
        name = attributes.get(id(variable), variable.name)
        yield name, variable, "parameter" if is_weight else "buffer"


def check_built(layer: Any) -> None:
    if not layer.built:
        raise NbvizError(
            f"{layer.name} is not built, and its first call would change the model: "
            "call it once yourself, then trace it"
        )


def global_state() -> object:
    """It has the generator of unseeded random ops, and the counters that name new layers."""
    module = sys.modules.get("keras.src.backend.common.global_state")
    return getattr(module, "GLOBAL_STATE_TRACKER", None)


def _attributes(layer: object) -> dict[str, Any]:
    """On the torch backend, those that are layers are kept apart."""
    return {**vars(layer), **vars(layer).get("_modules", {})}


def with_members(path: str, value: Any, depth: int = 4) -> Iterator[tuple[str, Any]]:
    """The value, or what is in it if it is a list, a tuple or a dict."""
    if not isinstance(value, list | tuple | dict):
        yield path, value
    elif depth:
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from with_members(f"{path}.{key}", member, depth - 1)
