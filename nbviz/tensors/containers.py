"""Dicts and lists of tensors as one table, with a row for each."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nbviz.progress import Progress
from nbviz.tensors import markup
from nbviz.tensors.adapters import is_tensor, open_tensor
from nbviz.tensors.card import bars, problems
from nbviz.tensors.formatting import format_bytes, format_count, format_shape
from nbviz.tensors.summary import Summary, statistics, summarize_source, summary_line

MAX_ITEMS = 5000
"""Items past this many are not read."""
MAX_ROWS = 500
"""Past this many rows, only those with a warning are shown, and at most as many again."""
_MAX_DEPTH = 32
_CELL = '<td style="padding:1px 8px;text-align:{};white-space:nowrap;max-width:none"{}>'
_LEFT, _RIGHT = _CELL.format("left", ""), _CELL.format("right", "")
_WIDE = _CELL.format("left", ' colspan="4"')
_HEADINGS = ("", "dtype", "shape", "min", "max", "mean", "std", "")


@dataclass(frozen=True)
class Contents:
    """What a container holds: summaries of its tensors, and short reprs of anything else."""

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
    found = [is_tensor(leaf) for _, leaf in islice(_leaves(container), MAX_ROWS)]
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
    return reprlib.repr(leaf)


def _leaves(
    node: Any, path: tuple[object, ...] = (), ancestors: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[object, ...], object]]:
    if isinstance(node, Mapping):
        children = node.items()
    else:
        children = zip(field_names(node) or range(len(node)), node, strict=True)  # type: ignore[assignment]
    ancestors = (*ancestors, id(node))
    for key, child in children:
        if _is_branch(child) and id(child) not in ancestors and len(ancestors) < _MAX_DEPTH:
            yield from _leaves(child, (*path, key), ancestors)
        else:
            yield (*path, key), child


def _is_branch(x: Any) -> bool:
    """A list of plain values, such as a shape, reads better as one row."""
    if isinstance(x, list | tuple):
        return any(is_tensor(item) or is_container(item) for item in x[:MAX_ROWS])
    return isinstance(x, Mapping) and bool(x)


def _name(path: tuple[object, ...]) -> str:
    steps = [f'["{key}"]' if isinstance(key, str) else f"[{key!r}]" for key in path]
    return (path[0] if isinstance(path[0], str) else steps[0]) + "".join(steps[1:])


def contents_text(title: str, contents: Contents) -> str:
    shown, omitted = _shown(contents)
    lines = [f"{title}: {_totals(contents)}"]
    for name, item in shown:
        if isinstance(item, Summary):
            item = f"{item.dtype} {format_shape(item.shape)} · {summary_line(item)}"
        lines.append(f"  {name}: {item}")
    return "\n".join([*lines, *omitted])


def contents_html(title: str, contents: Contents) -> str:
    shown, omitted = _shown(contents)
    summaries = [item for _, item in contents.rows if isinstance(item, Summary)]
    counts = {
        "with NaN": sum(bool(item.nan) for item in summaries),
        "with inf": sum(bool(item.posinf or item.neginf) for item in summaries),
    }
    badges = [markup.warning(f"{count:,} {what}") for what, count in counts.items() if count]
    if zeros := sum(map(_is_all_zeros, summaries)):
        badges.append(markup.caution(f"{zeros:,} all zeros"))
    heading = " ".join(
        [f"<b>{markup.user_text(title)}</b>", markup.muted(_totals(contents)), *badges]
    )
    names = "".join(
        f"{_LEFT if at < 3 else _RIGHT}{markup.muted(name)}</td>"
        for at, name in enumerate(_HEADINGS)
    )
    rows = "".join(_row(name, item) for name, item in shown)
    table = (
        '<div style="max-height:480px;overflow:auto">'
        f'<table style="border-collapse:collapse;table-layout:auto;margin:4px 0;{markup.MONO}">'
        f"<thead><tr>{names}</tr></thead><tbody>{rows}</tbody></table></div>"
    )
    return markup.frame(
        markup.details(heading, table + markup.note(" ".join(omitted)), is_open=True)
    )


def _shown(contents: Contents) -> tuple[list[tuple[str, Summary | str]], list[str]]:
    """The rows to show, and sentences on those left out."""
    rows = contents.rows
    late = [row for row in rows[MAX_ROWS:] if isinstance(row[1], Summary) and _warnings(row[1])]
    shown = rows[:MAX_ROWS] + late[:MAX_ROWS]
    omitted = []
    if len(shown) < len(rows):
        clean = ", none with a warning" if len(late) <= MAX_ROWS else ""
        omitted.append(f"{len(rows) - len(shown):,} more rows are left out{clean}.")
    if contents.is_cut:
        omitted.append(f"Items after the first {MAX_ITEMS:,} were not read.")
    return shown, omitted


def _totals(contents: Contents) -> str:
    infos = [item.info for _, item in contents.rows if isinstance(item, Summary)]
    values = sum(math.prod(dim or 0 for dim in info.shape) for info in infos)
    size = format_bytes(sum(info.nbytes or 0 for info in infos))
    tensors = f"{'first ' * contents.is_cut}{len(infos):,} tensor{'s' * (len(infos) != 1)}"
    return f"{tensors} · {format_count(values)} values · {size}"


def _row(name: str, item: Summary | str) -> str:
    label = markup.user_text(name)
    if isinstance(item, str):
        cells = _CELL.format("left", ' colspan="7"') + f"{markup.user_text(item)}</td>"
    else:  # Beside the name, a warning cannot scroll out of sight.
        label, cells = " ".join([label, *_warnings(item)]), _cells(item)
    return f"<tr>{_LEFT}{label}</td>{cells}</tr>"


def _cells(item: Summary) -> str:
    cells = f"{_LEFT}{markup.user_text(item.dtype)}</td>{_LEFT}{format_shape(item.shape)}</td>"
    if item.kind in ("int", "float") and item.finite and item.shape and item.info.shard is None:
        cells += "".join(f"{_RIGHT}{text}</td>" for text in statistics(item).values())
    else:
        cells += f"{_WIDE}{summary_line(item)}</td>"
    histogram = item.histogram
    picture = bars(histogram, 64, 16) if histogram else ""
    return f"{cells}{_LEFT}{picture}</td>"


def _warnings(summary: Summary) -> list[str]:
    return problems(summary) + [markup.caution("all zeros")] * _is_all_zeros(summary)


def _is_all_zeros(summary: Summary) -> bool:
    return summary.zeros == summary.count > 0 and summary.shape != () and not summary.partial
