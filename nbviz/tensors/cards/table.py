"""A container's contents as one table, with a row for each item."""

from __future__ import annotations

import math

from nbviz import markup
from nbviz.formatting import format_bytes, format_count, format_shape, shortened
from nbviz.tensors.cards.card import bars, problems
from nbviz.tensors.containers import Contents
from nbviz.tensors.stats.summary import Summary, statistics, summary_line, typed_line

MAX_ROWS = 500
"""Past this many rows, only those with a warning are shown, and at most as many again."""
_CELL = '<td style="padding:1px 8px;max-width:none;vertical-align:top;{}"{}>'
_LEFT = _CELL.format("text-align:left;white-space:nowrap", "")
_RIGHT = _CELL.format("text-align:right;white-space:nowrap", "")
_WIDE = _CELL.format("text-align:left", ' colspan="4"')
_HEADINGS = ("", "dtype", "shape", "min", "max", "mean", "std", "")


def contents_text(title: str, contents: Contents) -> str:
    shown, omitted = _shown(contents)
    lines = [f"{title}: {_totals(contents)}"]
    for name, item in shown:
        if isinstance(item, Summary):
            item = typed_line(item)
        lines.append(f"  {name}: {item}".replace("\n", "\n    "))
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
    head = f"<thead><tr>{names}</tr></thead>" if summaries else ""
    rows = "".join(_row(name, item) for name, item in shown)
    table = (
        '<div style="max-height:480px;overflow:auto">'
        f'<table style="border-collapse:collapse;table-layout:auto;margin:4px 0;{markup.MONO}">'
        f"{head}<tbody>{rows}</tbody></table></div>"
    )
    body = markup.details(heading, table + markup.note(" ".join(omitted)), is_open=True)
    return markup.frame(body, contents_text(title, contents))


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
        omitted.append(f"Items after the first {len(rows):,} were not read.")
    return shown, omitted


def _totals(contents: Contents) -> str:
    infos = [item.info for _, item in contents.rows if isinstance(item, Summary)]
    if not infos:
        count = len(contents.rows)
        return f"{'first ' * contents.is_cut}{count:,} item{'s' * (count != 1)}"
    values = sum(math.prod(dim or 0 for dim in info.shape) for info in infos)
    size = format_bytes(sum(info.nbytes or 0 for info in infos))
    tensors = f"{'first ' * contents.is_cut}{len(infos):,} tensor{'s' * (len(infos) != 1)}"
    return f"{tensors} · {format_count(values)} values · {size}"


def _row(name: str, item: Summary | str) -> str:
    if isinstance(item, str):
        return f"<tr>{_text_cell(shortened(name))}{_text_cell(item, columns=7)}</tr>"
    # Beside the name, a warning cannot scroll out of sight.
    return f"<tr>{_text_cell(shortened(name), *_warnings(item))}{_cells(item)}</tr>"


def _text_cell(text: str, *badges: str, columns: int = 1) -> str:
    style, html = "text-align:left;white-space:nowrap", markup.user_text(text)
    if len(text) > markup.LONG_TEXT or "\n" in text:
        style, html = "text-align:left;min-width:14em", markup.wrapping_text(text)
    span = f' colspan="{columns}"' if columns > 1 else ""
    return f"{_CELL.format(style, span)}{' '.join([html, *badges])}</td>"


def _cells(item: Summary) -> str:
    cells = f"{_LEFT}{markup.user_text(item.dtype)}</td>{_LEFT}{format_shape(item.shape)}</td>"
    if item.kind in ("int", "float") and item.finite and item.shape and item.info.shard is None:
        cells += "".join(f"{_RIGHT}{text}</td>" for text in statistics(item).values())
    else:
        cells += f"{_WIDE}{summary_line(item)}</td>"
    histogram = item.histogram
    picture = bars(histogram, 64, 16, "max-width:none") if histogram else ""
    return f"{cells}{_LEFT}{picture}</td>"


def _warnings(summary: Summary) -> list[str]:
    return problems(summary) + [markup.caution("all zeros")] * _is_all_zeros(summary)


def _is_all_zeros(summary: Summary) -> bool:
    return summary.zeros == summary.count > 0 and summary.shape != () and not summary.partial
