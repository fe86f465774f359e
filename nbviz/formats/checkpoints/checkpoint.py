"""What a file of weights holds, whatever its format."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nbviz.tensors.source import Source
from nbviz.tensors.stored import StoredArray

Weight = StoredArray | Source
"""A `Source` is a weight without values, and says why."""
Keys = tuple[object, ...]


@dataclass
class Checkpoint:
    format: str
    content: Any
    """Dicts and lists, whose leaves are weights and plain values."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Documents that describe the model, by name: its `config`, or a file's `metadata`."""
    notes: list[str] = field(default_factory=list)
    is_ordered: bool = True
    """Whether the weights come in the order of the model's layers."""
    name: str = ""
    """What the file calls the model, if anything."""
    faults: list[str] = field(default_factory=list)
    """Why some weights are not even listed."""

    def weights(self) -> dict[str, Weight]:
        return weights_in(self.content)


class Module(dict[str, Any]):
    """The weights and children of a module that was saved whole."""

    def __init__(self, class_name: str) -> None:
        self.class_name = class_name
        self.settings: dict[str, Any] = {}
        self.parameters: set[str] | None = None
        """Which of its weights are no buffers, if the file tells."""


def walk(node: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Everything in the content with the keys that lead to it, parents first."""
    yield keys, node
    if isinstance(node, dict):
        for key, child in node.items():
            yield from walk(child, (*keys, key))
    elif isinstance(node, list) and not is_plain_list(node):
        for key, child in enumerate(node):
            yield from walk(child, (*keys, key))


def is_plain_list(node: Any) -> bool:
    return isinstance(node, list) and not any(isinstance(x, dict | list | Weight) for x in node)


def is_optimizer(node: Any) -> bool:
    """Whether this is the state dict of one of PyTorch's."""
    match node:
        case {"state": dict(), "param_groups": list(groups)}:
            numbers = [isinstance(group, dict) and group.get("params") for group in groups]
            return all(isinstance(n, list) and set(map(type, n)) <= {int} for n in numbers)
    return False


def weights_in(content: Any) -> dict[str, Weight]:
    return {dotted(keys): node for keys, node in walk(content) if isinstance(node, Weight)}


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
