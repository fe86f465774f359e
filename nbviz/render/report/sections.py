"""Sort what a user passes into sections of text, tensors and graphs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nbviz.errors import NbvizError
from nbviz.formats.registry import name_endings
from nbviz.render.sources import is_graph, is_tensor_file
from nbviz.table import Table
from nbviz.tensors import ContainerView, Summary, TensorView, is_tensor

MOST_CARDS = 16
"""More tensors than this are one table, and not a section each."""
DEEPEST_HEADING = 6
MOST_NESTING = 32
_PATH_START = re.compile(r"(~|\.{1,2}|[A-Za-z]:)?[/\\]")
_VIEWS = (Table, Summary, TensorView, ContainerView)
_DATA = (*_VIEWS, Mapping, list, tuple, int, float, complex)

Kind = Literal["text", "graph", "tensors"]


@dataclass
class Section:
    heading: str | None
    """Without one, a graph or tensor is headed by its own name."""
    level: int
    items: list[tuple[Kind, object]] = field(default_factory=list)


def sections_of(items: object) -> list[Section]:
    if not isinstance(items, Mapping | list | tuple) or _is_table(items):
        items = [items]
    if isinstance(items, Mapping):
        return list(_headed(items, level=2, nesting=0))
    parts = (part for entry in items for part in _parts(entry, nesting=0))
    sections = (each for part in parts for each in _fill(Section(None, 2), part, 2, nesting=0))
    return [section for section in sections if section.heading is not None or section.items]


def _headed(entries: Mapping[object, object], level: int, nesting: int) -> Iterator[Section]:
    for heading, content in entries.items():
        yield from _fill(Section(str(heading), level), content, level + 1, nesting)


def _fill(section: Section, content: object, level: int, nesting: int) -> list[Section]:
    """The section with its content, followed by its subsections at `level`."""
    sections = [section]
    for part in _parts(content, nesting):
        if isinstance(part, Mapping) and (_holds_parts(part) or _lists_files(part)):
            sections += _headed(part, min(level, DEEPEST_HEADING), nesting + 1)
        else:
            sections[-1].items.append(_sorted(part))
    return sections


def _parts(content: object, nesting: int) -> Iterator[object]:
    if nesting > MOST_NESTING:
        raise NbvizError(f"a report's items are nested more than {MOST_NESTING} deep")
    if isinstance(content, list | tuple) and (_holds_parts(content) or _holds_text(content)):
        for member in content:
            yield from _parts(member, nesting + 1)
    else:
        yield content


def _holds_text(members: Iterable[object]) -> bool:
    return any(isinstance(member, str) for member in members)


def _holds_parts(container: object) -> bool:
    """Whether there is anything within that a table of tensors could not show."""
    pending, seen = [container], set()
    while pending:
        member = pending.pop()
        if isinstance(member, Mapping | list | tuple):
            if id(member) not in seen:
                seen.add(id(member))
                pending += member.values() if isinstance(member, Mapping) else member
        elif isinstance(member, (Path, *_VIEWS)) or (
            not isinstance(member, int | float) and (_names_file(member) or is_graph(member))
        ):
            return True
    return False


def _is_table(items: Mapping[object, object] | Sequence[object]) -> bool:
    """A `state_dict` or a model's output is one item, though it looks like many."""
    is_data = len(items) > MOST_CARDS or type(items) not in (dict, list, tuple)
    members = items.values() if isinstance(items, Mapping) else items
    return is_data and not _holds_text(members) and not _holds_parts(items)


def _lists_files(entries: Mapping[object, object]) -> bool:
    """Among numbers, as in a run's settings, the name of a missing file is just a value."""
    values = entries.values()
    return all(isinstance(value, str) for value in values) and any(map(_reads_as_path, values))


def _names_file(item: object) -> bool:
    """A word stays text, though a folder may have that name."""
    if isinstance(item, str) and "/" in item and os.path.isdir(os.path.expanduser(item)):
        return True
    return _ends_as_file(item) and os.path.isfile(os.path.expanduser(str(item)))


def _ends_as_file(item: object) -> bool:
    return isinstance(item, str) and item.lower().endswith(name_endings())


def _reads_as_path(item: object) -> bool:
    """A sentence may end in the name of a file too, and so may a link."""
    text = str(item)
    if not _ends_as_file(item) or "://" in text or "\n" in text:
        return False
    return " " not in text or bool(_PATH_START.match(text)) or os.path.isdir(os.path.dirname(text))


def _sorted(item: object) -> tuple[Kind, object]:
    if isinstance(item, str) and not _names_file(item):
        if _reads_as_path(item):
            raise NbvizError(
                f"cannot read {item}: there is no such file."
                f" To show the name as text, put it in a sentence, such as {f'From {item}'!r}"
            )
        return "text", item
    if isinstance(item, str | os.PathLike):
        return "tensors" if is_tensor_file(Path(item)) else "graph", Path(item)
    if isinstance(item, _DATA) or is_tensor(item) or hasattr(item, "__array__"):
        return "tensors", item
    if is_graph(item) or callable(item):  # `load` reads some functions, and explains the others.
        return "graph", item
    raise NbvizError(f"a report cannot show an object of type {type(item).__name__}")
