"""Dicts and lists of tensors, read item by item."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Number
from typing import Any

from nbviz.formatting import shortened
from nbviz.progress import Progress
from nbviz.tensors.adapters import is_tensor, open_tensor, unboxed
from nbviz.tensors.source import Info
from nbviz.tensors.stats.summary import Summary, summarize_source
from nbviz.tensors.stored import StoredArray

MAX_ITEMS = 200_000
"""Items past this many are not listed."""
MAX_READ = 5000
"""Tensors past this many are listed, and not read."""
MAX_STORED = 2**33
FEW_STORED = 2**28
"""Of files with more elements than the first, a table reads only as many as the second."""
_SAMPLED = 500
"""These first items tell what a container is about."""
_MAX_DEPTH = 32
_MAX_TEXT = 2000
_REPR = reprlib.Repr()
_REPR.maxlist = _REPR.maxtuple = _REPR.maxset = _REPR.maxdeque = _REPR.maxarray = 200
_REPR.maxstring = _REPR.maxother = _REPR.maxlong = _MAX_TEXT
_REPR.maxlevel = 2


@dataclass(slots=True)
class Item:
    """A tensor, or anything else as text."""

    keys: tuple[object, ...]
    text: str = ""
    tensor: object = None
    info: Info | None = None
    summary: Summary | None = None
    is_repeat: bool = False
    """Whether an earlier item is the same bytes of a file, as a tied weight is."""

    @property
    def name(self) -> str:
        keys = self.keys
        steps = [f'["{key}"]' if isinstance(key, str) else f"[{key!r}]" for key in keys]
        return (keys[0] if isinstance(keys[0], str) else steps[0]) + "".join(steps[1:])

    @property
    def dotted(self) -> str:
        return ".".join(map(str, self.keys))

    @property
    def is_stored(self) -> bool:
        return isinstance(self.tensor, StoredArray)


@dataclass(frozen=True)
class Contents:
    items: list[Item]
    is_cut: bool
    exact: bool

    @property
    def summaries(self) -> dict[str, Summary]:
        """Of every tensor, also those that a table leaves unread."""
        self.read([item for item in self.items if item.tensor is not None])
        return {item.name: item.summary for item in self.items if item.summary}

    def read(self, items: list[Item]) -> None:
        with Progress("Read", len(items), unit="items") as progress:
            for item in items:
                if item.summary is None:
                    source = open_tensor(item.tensor)
                    item.summary = summarize_source(source, exact=self.exact, cells=1)
                    item.info = item.summary.info
                progress.advance()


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
    items = [_item(keys, leaf) for keys, leaf in islice(leaves, MAX_ITEMS)]
    contents = Contents(items, next(leaves, None) is not None, exact)
    tensors = [item for item in items if item.tensor is not None]
    contents.read(_affordable(tensors)[:MAX_READ])
    stored: set[StoredArray] = set()
    for item in tensors:
        if isinstance(array := item.tensor, StoredArray):
            item.info, item.is_repeat = array.info(), array in stored and array.nbytes > 0
            stored.add(array)
        item.info = item.info or open_tensor(array).info
    return contents


def _item(keys: tuple[object, ...], leaf: object) -> Item:
    if isinstance(leaf, Summary):
        return Item(keys, info=leaf.info, summary=leaf)
    return Item(keys, tensor=leaf) if is_tensor(leaf) else Item(keys, _plain_text(leaf))


def _affordable(tensors: list[Item]) -> list[Item]:
    sizes = [math.prod(t.tensor.shape) if isinstance(t.tensor, StoredArray) else 0 for t in tensors]
    if sum(sizes) <= MAX_STORED:
        return tensors
    chosen, room = [], FEW_STORED
    for item, size in zip(tensors, sizes, strict=True):
        if size <= room:
            chosen.append(item)
            room -= size
    return chosen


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
