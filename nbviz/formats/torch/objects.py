"""Find the tensors and modules inside the objects that users pass and return."""

from __future__ import annotations

import dataclasses
import json
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch

MAX_DEPTH = 16
_CODE = (type, ModuleType, FunctionType, MethodType, partial)
_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})


def walk(root: Any, name: str, *, into_objects: bool = True) -> Iterator[tuple[str, Any]]:
    """Everything reachable from `root`, named as Python would reach it, in reading order.

    It stops at tensors and modules. A tensor that is held twice is found twice.
    """
    seen: set[int] = set()
    pending = [(name, root, 0)]
    while pending:
        path, value, depth = pending.pop()
        if isinstance(value, torch.Tensor | torch.nn.Module):
            yield path, value
        elif id(value) not in seen and depth < MAX_DEPTH:
            seen.add(id(value))
            yield path, value
            members = _members(value, path, into_objects)
            pending += [(inner, member, depth + 1) for inner, member in reversed(members)]


def tensors_in(root: Any, name: str) -> list[tuple[str, torch.Tensor]]:
    return [(path, value) for path, value in walk(root, name) if isinstance(value, torch.Tensor)]


def _attributes(value: Any) -> dict[str, Any] | None:
    """The attributes of an object that holds data, as opposed to code."""
    if isinstance(value, _CODE):
        return None
    return getattr(value, "__dict__", None)


def _members(value: Any, path: str, into_objects: bool) -> list[tuple[str, Any]]:
    fields: Any = ()
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        fields = zip(value._fields, value, strict=True)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = ((f.name, getattr(value, f.name, None)) for f in dataclasses.fields(value))
    elif isinstance(value, Mapping):
        return [(f"{path}[{_key(k)}]", v) for k, v in value.items() if type(v) not in _ATOMS]
    elif isinstance(value, list | tuple | deque):
        return [(f"{path}[{i}]", v) for i, v in enumerate(value) if type(v) not in _ATOMS]
    elif into_objects:
        slots = [s for s in getattr(type(value), "__slots__", ()) if not s.startswith("__")]
        fields = ({s: getattr(value, s, None) for s in slots} | (_attributes(value) or {})).items()
    return [(f"{path}.{field}", member) for field, member in fields if type(member) not in _ATOMS]


def _key(key: Any) -> str:
    return json.dumps(key, ensure_ascii=False) if isinstance(key, str) else str(key)
