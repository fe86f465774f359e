"""Dicts and lists of tensors, read item by item."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Number
from typing import Any

from nbviz.formatting import shortened
from nbviz.progress import Progress
from nbviz.tensors.adapters import is_tensor, open_tensor, unboxed
from nbviz.tensors.stats.summary import Summary, summarize_source

MAX_ITEMS = 5000
"""Items past this many are not read."""
_SAMPLED = 500
"""These first items tell what a container is about."""
_MAX_DEPTH = 32
_MAX_TEXT = 2000
_REPR = reprlib.Repr()
_REPR.maxlist = _REPR.maxtuple = _REPR.maxset = _REPR.maxdeque = _REPR.maxarray = 200
_REPR.maxstring = _REPR.maxother = _REPR.maxlong = _MAX_TEXT
_REPR.maxlevel = 2


@dataclass(frozen=True)
class Contents:
    """What a container holds: summaries of its tensors, and anything else as text."""

    rows: list[tuple[str, Summary | str]]
    is_cut: bool

    @property
    def summaries(self) -> dict[str, Summary]:
        return {name: item for name, item in self.rows if isinstance(item, Summary)}


def is_container(x: object) -> bool:
    return isinstance(x, Mapping | list | tuple)


def field_names(x: object) -> tuple[str, ...]:
    """Those of a named tuple, be it Python's or one that a torch function returns."""
    return getattr(x, "__match_args__", ()) if isinstance(x, tuple) else ()


def tensor_share(container: object) -> float:
    """The share of the first leaves that are tensors."""
    found = [is_tensor(leaf) for _, leaf in islice(_leaves(container), _SAMPLED)]
    return sum(found) / max(1, len(found))


def read_contents(container: object, *, exact: bool) -> Contents:
    leaves = _leaves(container)
    rows: list[tuple[str, Summary | str]] = []
    with Progress("Read", unit="items") as progress:
        for path, leaf in islice(leaves, MAX_ITEMS):
            if is_tensor(leaf):
                rows.append(
                    (_name(path), summarize_source(open_tensor(leaf), exact=exact, cells=1))
                )
            else:
                rows.append((_name(path), _plain_text(leaf)))
            progress.advance()
    return Contents(rows, is_cut=next(leaves, None) is not None)


def _plain_text(leaf: object) -> str:
    is_plain = isinstance(leaf, str | Number) and not isinstance(leaf, int)
    return shortened((is_plain and str(leaf)) or _REPR.repr(leaf), _MAX_TEXT)


def _leaves(
    node: Any, path: tuple[object, ...] = (), ancestors: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[object, ...], object]]:
    if isinstance(node, Mapping):
        children = node.items()
    else:
        children = zip(field_names(node) or range(len(node)), node, strict=True)  # type: ignore[assignment]
    ancestors = (*ancestors, id(node))
    for key, held in children:
        child = unboxed(held)
        if _is_branch(child) and id(child) not in ancestors and len(ancestors) < _MAX_DEPTH:
            yield from _leaves(child, (*path, key), ancestors)
        else:
            yield (*path, key), child


def _is_branch(x: Any) -> bool:
    """A list of plain values, such as a shape, reads better as one row."""
    if isinstance(x, list | tuple):
        return any(is_tensor(unboxed(item)) or is_container(item) for item in x[:_SAMPLED])
    return isinstance(x, Mapping) and bool(x)


def _name(path: tuple[object, ...]) -> str:
    steps = [f'["{key}"]' if isinstance(key, str) else f"[{key!r}]" for key in path]
    return (path[0] if isinstance(path[0], str) else steps[0]) + "".join(steps[1:])
