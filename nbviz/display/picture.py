"""A still SVG of a view, for where no script runs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import accumulate
from xml.etree.ElementTree import Element, SubElement, tostring

from nbviz.program import Var
from nbviz.scene import Scene, View
from nbviz.scene.boxes import KIND_COLOURS, SPACING
from nbviz.scene.layout import BORDER
from nbviz.scene.nodes import Node
from nbviz.scene.text import brief_shape, text_width

STYLE = """
svg{font:13px Arial,Helvetica,sans-serif;fill:#1b2433;background:#fff}
rect{fill:#fff;stroke:#c3cad6} path{fill:none;stroke:#939cad;stroke-width:1.2}
.group{fill:#edf0f6;stroke:#a5afc0} .open{fill:#3b5bb0;fill-opacity:.04}
.pill{fill:#323d52} .problem{fill:#fdeeee;stroke:#c62828} .stub{stroke-dasharray:3 2}
.arrow{fill:#939cad;stroke:none} .title{font-weight:bold}
.note{font-size:11px;fill:#5d687d} .mono{font:10px monospace;fill:#5d687d}
.end{text-anchor:end} .middle{text-anchor:middle} .light{fill:#fff}
.nan{font-size:10px;fill:#a3009b}
"""
PADDING = SPACING["padding"]
BEND = 20
LABEL = 14
"""Below each row of boxes come the shapes, and then the bends of the edges."""


@dataclass
class _Figure:
    element: Element
    width: float
    height: float
    room: float = 0
    inputs: dict[Var, float] = field(default_factory=dict)
    outputs: dict[Var, float] = field(default_factory=dict)
    """The x of each port of an open group."""


def picture_svg(scene: Scene, view: View) -> str:
    figure = _open_group(scene, scene.root, view.opened(scene))
    size = {"width": f"{figure.width:.0f}", "height": f"{figure.height:.0f}"}
    root = Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    root.set("viewBox", f"0 0 {size['width']} {size['height']}")
    SubElement(root, "style").text = STYLE
    root.append(figure.element)
    return tostring(root, encoding="unicode")


def _add(parent: Element, tag: str, style: str, **numbers: float) -> Element:
    attributes = {name: f"{number:g}" for name, number in numbers.items()}
    return SubElement(parent, tag, {"class": style, **attributes})


def _write(parent: Element, text: str, style: str, x: float, y: float) -> None:
    if text:
        # XML has no way to hold control characters.
        printable = "".join(char if char.isprintable() else "\ufffd" for char in text)
        _add(parent, "text", style, x=x, y=y).text = printable


def _title(scene: Scene, node: Node) -> str:
    return scene.boxes[node].label + (f" ×{node.copies}" if node.copies else "")


def _closed_box(scene: Scene, node: Node) -> _Figure:
    box, totals, element = scene.boxes[node], scene.totals[node], Element("g")
    width, height = box.width, box.height
    style = "group" if node.children else "pill" if node.var else "op"
    rounding = 13 if node.var else 6
    _add(element, "rect", style, width=width, height=height, rx=rounding)
    if totals.has_problem:
        _add(element, "rect", "problem", width=width, height=height, rx=rounding)
    if node.children:
        _write(element, _title(scene, node), "title", 12, 17)
        _write(element, box.note, "note", 12, 32)
    elif node.var:
        ink = "middle" if totals.has_problem else "middle light"
        _write(element, box.label, ink, (width - text_width(box.note, 11) - 6) / 2, 17.5)
        _write(element, box.note, f"note {ink}", (width + text_width(box.label, 13) + 6) / 2, 17.5)
    else:
        swatch = _add(element, "rect", "", x=8, y=8, width=10, height=10, rx=3)
        swatch.set("style", f"fill:{KIND_COLOURS[box.kind]};stroke:none")
        _write(element, box.label, "", 24, 17.5)
        _write(element, box.note, "note end", width - 9, 17.5)
    for row, (slot, content) in enumerate(box.rows, 1):
        y = SPACING["line"] + row * SPACING["row"] - 6
        _write(element, slot, "note", 9, y)
        _write(element, content, "mono end", width - 9, y)
    for place, (text, stub_width) in enumerate(box.stubs):
        top = height / 2 + (place - (len(box.stubs) - 1) / 2) * SPACING["stub"] - 8
        _add(element, "rect", "stub", x=width + 4, y=top, width=stub_width, height=16, rx=8)
        _write(element, text, "note middle", width + 4 + stub_width / 2, top + 12)
    if totals.has_nan and scene.values:
        _write(element, "NaN", "nan end", width - 4, -2)
    # What is written to the right gets room on both sides, to keep the box centred on its edges.
    labels = (text_width(brief_shape(var.shape), 10, mono=True) + 7 for var in node.writes[-1:])
    return _Figure(
        element, width, height, max([width + 2 * box.stub_room, *(2 * w for w in labels)])
    )


def _open_group(scene: Scene, node: Node, opened: Collection[Node]) -> _Figure:
    """Graphviz is given the open children's true sizes, so nothing needs stretching."""
    figures = [
        _open_group(scene, child, opened) if child in opened else _closed_box(scene, child)
        for child in node.children
    ]
    layout, values = scene.plan(node, [round(max(f.width, f.room)) for f in figures])
    title = "" if node is scene.root else _title(scene, node)
    entries = [lane[0] for source, _, _, lane in layout.edges if source == BORDER]
    margin = max(PADDING, text_width(title, 14) + 2 * PADDING - min([layout.width, *entries]))

    # Band 0 and the last band hold the ports.
    heights = [PADDING if title else -BEND / 2, *[0.0] * (max(layout.rows, default=0) + 2)]
    for figure, row in zip(figures, layout.rows, strict=True):
        heights[row + 1] = max(heights[row + 1], figure.height + LABEL * (not figure.outputs))
    tops = [0.0, *accumulate(height + BEND for height in heights)]
    whole = _Figure(Element("g"), layout.width + 2 * margin, tops[-2])
    if title:
        _add(whole.element, "rect", "open", width=whole.width, height=whole.height, rx=9)
        _write(whole.element, title, "title", PADDING, 17)
    corners = []
    for figure, centre, row in zip(figures, layout.centres, layout.rows, strict=True):
        corners.append((margin + centre - figure.width / 2, tops[row + 1]))
        figure.element.set("transform", "translate({:g} {:g})".format(*corners[-1]))
        whole.element.append(figure.element)

    labelled = set()
    for source, target, number, lane in layout.edges:
        var, xs = values[number], [margin + x for x in lane]
        band, start, end = 0, 0.0, whole.height
        if source == BORDER:
            whole.inputs[var] = xs[0]
        else:
            figure, (left, top) = figures[source], corners[source]
            xs.insert(0, left + figure.outputs.get(var, figure.width / 2))
            band, start = layout.rows[source] + 1, top + figure.height
            if not figure.outputs and source not in labelled:
                labelled.add(source)
                _write(whole.element, brief_shape(var.shape), "mono", xs[0] + 7, start + 12)
        if target == BORDER:
            whole.outputs[var] = xs[-1]
        else:
            figure, (left, end) = figures[target], corners[target]
            xs.append(left + figure.inputs.get(var, figure.width / 2))
            if var not in figure.inputs:
                _add(whole.element, "path", "arrow").set("d", f"M{xs[-1]:g} {end:g}l-3.5-7h7z")
        _add(whole.element, "path", "").set("d", _path(xs, start, tops[band + 1 :], end))
    return whole


def _path(xs: list[float], start: float, tops: list[float], end: float) -> str:
    bends = (
        f"V{top - BEND:g}C{a:g} {top - 6:g} {b:g} {top - BEND:g} {b:g} {top - 5:g}"
        for a, b, top in zip(xs, xs[1:], tops, strict=False)
        if a != b
    )
    return f"M{xs[0]:g} {start:g}{''.join(bends)}V{end:g}"
