"""Draw each section, and put the page together."""

from __future__ import annotations

import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from nbviz.analysis.diff import Diff
from nbviz.errors import NbvizError
from nbviz.ir import Program
from nbviz.outline.text import plural
from nbviz.progress import progress
from nbviz.render import markup
from nbviz.render.report.overview import Listing, overview
from nbviz.render.report.sections import Kind, sections_of
from nbviz.render.saving import page_path, write_atomically
from nbviz.render.sources import Graph, graph_of
from nbviz.render.tensor import tensor
from nbviz.scene.document import subtitle
from nbviz.scene.look import DARK, LIGHT
from nbviz.scene.sentences import banners, findings
from nbviz.table import Table
from nbviz.table.writing import table_assets
from nbviz.tensors import ContainerView, Summary, TensorView, format_shape


class _Part(NamedTuple):
    name: str | None
    html: Markup


class _Chapter(NamedTuple):
    heading: str | None
    level: int
    parts: list[_Part]


def report(
    items: object, path: str | os.PathLike[str], *, title: str | None = None, values: bool = True
) -> Path:
    """Write one offline HTML file from an item, a list of items, or `{heading: item}`.

    Args:
        items: An item is a program or a model's path, a widget, a diff, a table, a tensor, a
            container of tensors, or text.
        path: The `.html` file to write. It appears whole or not at all.
        title: The page's heading. By default, the name of a lone item, or else "Report".
        values: `False` leaves out every weight, input and activation.

    Example:
        >>> nbviz.report({"Notes": "The first export.", "Model": "model.onnx"}, "run.html").name
        'run.html'
    """
    target = page_path(path)
    write_atomically(target, report_html(items, title, values))
    return target


def report_html(items: object, title: str | None, values: bool) -> str:
    sections = sections_of(items)
    if not sections:
        raise NbvizError("a report needs at least one item")
    drawer, chapters = _Drawer(bool(values)), []
    with progress(sum(len(section.items) for section in sections)) as begin:
        for section in sections:
            parts = []
            for kind, item in section.items:
                begin(f"Drawing {section.heading or kind}")
                parts.append(drawer.draw(kind, item))
            heading = parts[0].name if section.heading is None else section.heading
            chapters.append(_Chapter(heading, section.level, parts))
    if title is None:
        title = chapters[0].heading if len(chapters) == 1 and chapters[0].heading else "Report"
    if len(chapters) == 1 and chapters[0].heading == str(title):
        chapters = [chapters[0]._replace(heading=None)]
    body = _macros().report(str(title), _told_apart(chapters), values)
    script = markup.viewer_script() if drawer.graphs else Markup()
    if drawer.graphs or drawer.has_tables or not values:
        script += Markup(table_assets())
    return markup.page(str(title), body + script)


def _told_apart(chapters: list[_Chapter]) -> list[_Chapter]:
    """Two checkpoints are both called `model`."""
    seen: Counter[str | None] = Counter()
    renamed = []
    for chapter in chapters:
        seen[chapter.heading] += chapter.level == 2
        is_repeat = chapter.heading and chapter.level == 2 and seen[chapter.heading] > 1
        heading = f"{chapter.heading} ({seen[chapter.heading]})" if is_repeat else chapter.heading
        renamed.append(chapter._replace(heading=heading))
    return renamed


@cache
def _macros() -> Any:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nbviz.render.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(light=LIGHT, dark=DARK)
    return environment.get_template("report.jinja").module


class _Drawer:
    def __init__(self, values: bool) -> None:
        self._values = values
        self.graphs = 0
        self.has_tables = False

    def draw(self, kind: Kind, item: object) -> _Part:
        if kind == "text":
            return _Part(None, _macros().text(str(item)))
        if isinstance(item, Table):
            return self._table(item)
        if kind == "graph":
            return self._graph(graph_of(item, values=self._values))
        view = item if isinstance(item, Summary | TensorView | ContainerView) else tensor(item)
        name = "Tensors" if isinstance(view, ContainerView) else "Tensor"
        html = Markup(view._repr_html_()) if self._values else _without_values(view)
        return _Part(item.name if isinstance(item, Path) else name, _macros().tensors(html))

    def _table(self, table: Table) -> _Part:
        if not self._values:
            return _Part(table.title or "Table", _macros().text("Its values are left out."))
        self.has_tables = True
        return _Part(table.title or "Table", _macros().tensors(Markup(table.html())))

    def _graph(self, graph: Graph) -> _Part:
        self.graphs += 1
        anchor = f"graph-{self.graphs}"
        _read_weights(graph.source)
        scene, view = graph.arrange()
        element = markup.graph_element(
            scene, view, markup.PAGE_CARD_BUDGET, anchor=anchor, height="min(720px, 90vh)"
        )
        tables = [_table(listing, anchor) for listing in overview(scene)]
        html = _macros().graph(
            anchor, subtitle(scene), [*banners(scene), *findings(scene)], tables, element
        )
        if self._values and scene.diff is None and not scene.has_flow:
            stored = scene.program.global_block().vars.values()
            rows = {var.name: var.summary or var.absent for var in stored}
            html += _macros().tensors(Markup(tensor(rows)._repr_html_()))
        return _Part(scene.title, html)


def _read_weights(source: Program | Diff) -> None:
    """No kernel can read more later, and the bytes must not depend on what was read before."""
    program = source.merged if isinstance(source, Diff) else source
    touched = [var for op in program.ops for var in (*op.input_vars, *op.output_vars)]
    if isinstance(source, Diff):
        touched += (old for change in source.changes.values() for _, old, _ in change.values)
    unread = [var for var in dict.fromkeys(touched) if var.read and not var.is_summarized]
    with progress(len(unread)) as begin:
        for var in unread:
            begin("Reading weights")
            _ = var.summary


def _without_values(view: Summary | TensorView | ContainerView) -> Any:
    """All that a report without values says of tensors."""
    if isinstance(view, ContainerView):
        summaries = view.summaries
    else:
        summary = view.summary if isinstance(view, TensorView) else view
        summaries = {summary.info.kind: summary}
    rows = [
        {"name": name, "dtype": item.dtype, "shape": format_shape(item.shape)}
        for name, item in summaries.items()
    ]
    if not rows:
        return _macros().text("Its values are left out.")
    title = plural(len(rows), "tensor")
    return _table(Listing(Table(rows, title=title, note="values left out")))


def _table(listing: Listing, anchor: str = "") -> Any:
    table, macros = listing.table, _macros()
    html = table.html(lambda label, op_id: str(macros.op_link(anchor, Markup(label), op_id)))
    return macros.table(table.title, table.note, listing.is_open, Markup(html))
