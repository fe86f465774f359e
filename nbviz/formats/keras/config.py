"""A model's config, of Keras 2 or 3, as layers and the calls that connect them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nbviz.errors import NbvizError
from nbviz.formats.files import documents
from nbviz.formats.files.conventions import MAX_SCOPE_DEPTH
from nbviz.formats.files.damage import TOO_DEEP, damaged
from nbviz.formats.files.documents import checked
from nbviz.ir import Var

MAX_NESTING = 32
"""Of lists and dicts in one argument."""


@dataclass(frozen=True)
class Ref:
    """An output of one call of a layer. Keras 3 also says what it looks like."""

    layer: str
    call: int
    output: int
    shape: Any = None
    dtype: Any = None


class Call(NamedTuple):
    args: list[Any]
    kwargs: dict[str, Any]


@dataclass(eq=False)
class Layer:
    type: str
    name: str
    config: dict[str, Any]
    is_operation: bool = False
    """Whether it is a function of `keras.ops`, which a model does not count among its layers."""
    shared_id: int | None = None
    input_shape: Any = None
    calls: list[Call] = field(default_factory=list)
    layers: list[Layer] | None = None
    """Those of a model."""
    inputs: list[Ref] | None = None
    """Those of a functional model."""
    outputs: list[Ref] = field(default_factory=list)
    weights: dict[str, Var] = field(default_factory=dict)


def read_layer(entry: object, depth: int = 0) -> Layer:
    if depth >= MAX_SCOPE_DEPTH:
        raise NbvizError(TOO_DEEP)
    kind = documents.field(entry, "class_name", str).rpartition(">")[2]
    assert isinstance(entry, dict)
    if isinstance(config := entry.get("config"), list):  # A Sequential, before Keras 2.2.3.
        config = {"layers": config}
    config = checked(config, dict, f"the config of a {kind}")
    name = documents.field(entry, "name", str, "") or documents.field(config, "name", str, kind)
    layer = Layer(kind, name, config)
    layer.is_operation = ".ops." in f"{documents.field(entry, 'module', str, '')}."
    layer.shared_id = documents.field(entry, "shared_object_id", int, 0) or None
    layer.input_shape = documents.field(entry, "build_config", dict, {}).get("input_shape")
    is_functional = "input_layers" in config
    if is_functional or kind == "Sequential":
        entries = documents.field(config, "layers", list)
        layer.layers = [read_layer(each, depth + 1) for each in entries]
        if is_functional:
            _connect(layer, layer.layers, entries)
    return layer


def refs(value: Any) -> Iterator[Ref]:
    """In the order in which Keras flattens them."""
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, list | dict):
        for member in map(value.get, sorted(value)) if isinstance(value, dict) else value:
            yield from refs(member)


def _connect(model: Layer, layers: list[Layer], entries: list[Any]) -> None:
    names = {layer.name for layer in layers}
    if len(names) < len(layers):
        raise damaged(f"two layers of {model.name!r} have one name")
    for layer, entry in zip(layers, entries, strict=True):
        nodes = documents.field(entry, "inbound_nodes", list, [])
        layer.calls = [_call(node, names) for node in nodes]
    model.inputs = list(refs(_decoded(model.config["input_layers"], names, {})))
    model.outputs = list(refs(_decoded(model.config.get("output_layers"), names, {})))


def _call(node: object, names: set[str]) -> Call:
    kwargs: dict[str, Any] = {}
    match node:
        case {"args": list(args), "kwargs": dict(given)}:
            decoded = {name: _decoded(value, set(), {}) for name, value in given.items()}
            return Call([_decoded(value, set(), {}) for value in args], decoded)
    first = _decoded(node, names, kwargs)
    return Call([first[0] if isinstance(first, list) and len(first) == 1 else first], kwargs)


def _decoded(value: Any, names: set[str], kwargs: dict[str, Any], depth: int = 0) -> Any:
    """With a `Ref` for each tensor. Keras 2 repeats a call's `kwargs` beside each of them."""
    if depth > MAX_NESTING:
        raise NbvizError(TOO_DEEP)
    match value:
        case {"class_name": "__keras_tensor__", "config": dict(tensor)}:
            match tensor.get("keras_history"):
                case [str(layer), int(call), int(output)]:
                    shape = tensor.get("shape") or []
                    return Ref(documents.text(layer), call, output, shape, tensor.get("dtype"))
            raise damaged("a tensor does not say which layer gives it")
        case {"class_name": "__tuple__", "config": {"value": list(members)}}:
            return _decoded(members, names, kwargs, depth + 1)
        case {"class_name": "__tuple__", "items": list(members)}:
            return _decoded(members, names, kwargs, depth + 1)
        case [str(layer), int(call), output, *rest] if names and len(rest) <= 1:
            for given in rest:
                for name, member in checked(given or {}, dict, "a call's kwargs").items():
                    kwargs[name] = _decoded(member, names, {}, depth + 1)
            if layer == "_CONSTANT_VALUE":
                return _decoded(output, set(), {}, depth + 1)
            return Ref(documents.text(layer), call, checked(output, int, "a tensor's index"))
        case list():
            return [_decoded(member, names, kwargs, depth + 1) for member in value]
        case dict():
            return {key: _decoded(each, names, kwargs, depth + 1) for key, each in value.items()}
    return value
