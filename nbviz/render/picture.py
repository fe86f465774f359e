"""A static SVG of a view: for exports, for print, and for where no script runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from nbviz.ir import Var
from nbviz.outline.nodes import Node
from nbviz.outline.text import brief_shape, text_width
from nbviz.render.static_view import (
    ALARM,
    EDGE,
    INK,
    MUTED,
    Paint,
    StaticView,
    on_white,
    printable,
)
from nbviz.scene import Scene, View
from nbviz.scene.layout import BORDER
from nbviz.scene.look import (
    BADGE_FONT,
    KIND_COLOURS,
    LABEL_FONT,
    LIGHT,
    NOTE_FONT,
    SHAPE_FONT,
    SPACING,
)
from nbviz.scene.overlays import HEAT, STRONGEST

# Liberation Sans has Arial's widths, and comes with the library that makes PNG and PDF.
SANS = "Arial,Helvetica,'Liberation Sans',sans-serif"
MONO = "Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono','Liberation Sans',monospace"
STYLE = (
    f".line{{fill:none;stroke:{EDGE};stroke-width:1.2}} .arrow{{fill:{EDGE}}}"
    f".title{{font-weight:bold}} .note{{font-size:{NOTE_FONT}px;fill:{MUTED}}}"
    f".mono{{font-family:{MONO}}} .shape{{font-size:{SHAPE_FONT}px;fill:{MUTED}}}"
    f".ink{{fill:{INK}}}"
    ".end{text-anchor:end} .middle{text-anchor:middle} .light{fill:#fff}"
    f".badge{{font-size:{BADGE_FONT}px;font-weight:bold;fill:#fff;text-anchor:middle}}"
    f".alarm{{fill:{ALARM}}}"
)
PADDING = SPACING["padding"]
TITLE_X = SPACING["indent"]
BEND = 20
HEADER = SPACING["header"] - PADDING + 2 + SPACING["gap"] - BEND
"""With the bends below it, as tall as the viewer's header with its gap."""
LABEL = 14
"""Below each row of boxes come the shapes, and then the bends of the edges."""


class Picture(NamedTuple):
    svg: str
    width: int
    height: int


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
    return draw(StaticView(scene, view)).svg


def draw(static: StaticView) -> Picture:
    figures = [_open_group(static, static.top), *_legends(static)]
    width = round(max(figure.width for figure in figures)) + 2 * PADDING
    height = round(sum(figure.height + PADDING for figure in figures)) + PADDING
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    root.attrib |= {"width": str(width), "height": str(height), "fill": INK}
    root.attrib |= {"font-family": SANS, "font-size": str(LABEL_FONT)}
    SubElement(root, "title").text = printable(static.scene.title)
    SubElement(root, "style").text = STYLE
    _rect(root, Paint("#fff", "none"), 0, 0, width, height, 0)
    top = float(PADDING)
    for figure in figures:
        _place(root, figure, (width - figure.width) / 2, top)
        top += figure.height + PADDING
    return Picture(tostring(root, encoding="unicode"), width, height)


def _place(parent: Element, figure: _Figure, x: float, y: float) -> None:
    figure.element.set("transform", f"translate({x:g} {y:g})")
    parent.append(figure.element)


def _rect(
    parent: Element, paint: Paint, x: float, y: float, width: float, height: float, rx: float
) -> Element:
    numbers = {"x": x, "y": y, "width": width, "height": height, "rx": rx}
    numbers["stroke-width"] = paint.weight
    attributes = {name: f"{number:g}" for name, number in numbers.items() if number}
    return SubElement(parent, "rect", attributes, fill=paint.fill, stroke=paint.stroke)


def _path(parent: Element, style: str, outline: str) -> None:
    SubElement(parent, "path", {"class": style, "d": outline})


def _write(parent: Element, text: str, style: str, x: float, y: float) -> None:
    if text:
        place = {"x": f"{x:g}", "y": f"{y:g}"}
        SubElement(parent, "text", {"class": style, **place}).text = printable(text)


def _closed_box(static: StaticView, node: Node) -> _Figure:
    box, paint, element = static.scene.boxes[node], static.paint(node), Element("g")
    width, height = box.width, box.height
    # Grey is hard to read on a tint.
    note = "note light" if paint.is_dark else "note ink" if static.number(node) else "note"
    if node.copies:
        _rect(element, Paint(LIGHT["group"], LIGHT["outline"]), 4, 4, width, height, 6)
    _rect(element, paint, 0, 0, width, height, 13 if node.var and not node.children else 6)
    if node.children:
        _path(element, "", "M10 9l6 4l-6 4z")
        _write(element, box.label, "title", TITLE_X, 17)
        _write(element, box.note, note, TITLE_X, 32)
        _write(element, f"×{node.copies}" if node.copies else "", "end", width - 9, 17)
    else:
        label_width = text_width(box.label, LABEL_FONT) + 6 * bool(box.note)
        x = (width - label_width - text_width(box.note, NOTE_FONT)) / 2 if node.var else 24
        _write(element, box.label, "light" * paint.is_dark, x, 17.5)
        _write(element, box.note, note, x + label_width, 17.5)
    if box.kind:
        _rect(element, Paint(KIND_COLOURS[box.kind], "none"), 8, 8, 10, 10, 3)
    for row, (slot, content) in enumerate(box.rows, 1):
        y: float = SPACING["line"] + row * SPACING["row"] - 6
        _write(element, slot, note, 9, y)
        _write(element, content, f"{note} mono end", width - 9, y)
    for place, (text, stub_width) in enumerate(box.stubs):
        y = height / 2 + (place - (len(box.stubs) - 1) / 2) * SPACING["stub"]
        _path(element, "arrow", f"M{width} {y:g}l6-3v2.5h6v1h-6v2.5z")
        stub = _rect(element, Paint("#fff", EDGE), width + 12, y - 8, stub_width, 16, 8)
        stub.set("stroke-dasharray", "3 2")
        _write(element, text, "note middle", width + 12 + stub_width / 2, y + 3.5)
    _badges(element, static, node, width)
    # What is written to the right gets room on both sides, to keep the box centred on its edges.
    labels = (
        text_width(brief_shape(var.shape), SHAPE_FONT, mono=True) + 7 for var in node.writes[-1:]
    )
    return _Figure(
        element, width, height, max([width + 2 * box.stub_room, *(2 * w for w in labels)])
    )


def _badges(parent: Element, static: StaticView, node: Node, right: float) -> None:
    for text, paint in static.badges(node).items():
        width = round(text_width(text, BADGE_FONT)) + 12
        right -= width + 4
        _rect(parent, paint, right, -8, width, 13, 6.5)
        _write(parent, text, "badge" if paint.is_dark else "badge alarm", right + width / 2, 2)


def _open_group(static: StaticView, node: Node) -> _Figure:
    """Graphviz is given the open children's true sizes, so nothing needs stretching."""
    figures = [
        (_open_group if child in static.opened else _closed_box)(static, child)
        for child in node.children
    ]
    layout, values = static.scene.plan(node, [round(max(f.width, f.room)) for f in figures])
    is_framed = node is not static.scene.root
    entries = [lane[0] for source, _, _, lane in layout.edges if source == BORDER]
    title_end = _title_end(static, node) if is_framed else 0
    margin = max(PADDING * is_framed, title_end - min([layout.width, *entries]))

    # Band 0 and the last band hold the ports.
    heights = [HEADER if is_framed else -BEND, *[0.0] * (max(layout.rows, default=0) + 2)]
    for figure, row in zip(figures, layout.rows, strict=True):
        heights[row + 1] = max(heights[row + 1], figure.height + LABEL * (not figure.outputs))
    tops = [0.0, *accumulate(height + BEND for height in heights)]
    whole = _Figure(Element("g"), layout.width + 2 * margin, tops[-2] - BEND * (not is_framed))
    if is_framed:
        _frame(whole, static, node, [margin + x for x in entries])
    lines = SubElement(whole.element, "g")
    corners = []
    for figure, centre, row in zip(figures, layout.centres, layout.rows, strict=True):
        corners.append((margin + centre - figure.width / 2, tops[row + 1]))
        _place(whole.element, figure, *corners[-1])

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
                _write(lines, brief_shape(var.shape), "shape mono", xs[0] + 7, start + 13)
        if target == BORDER:
            whole.outputs[var] = xs[-1]
        else:
            figure, (left, end) = figures[target], corners[target]
            # An edge that stops at an open group's border keeps clear of those that go on.
            beside = min(max(figure.inputs.values(), default=0) + 18, figure.width - 9)
            xs.append(left + figure.inputs.get(var, beside if figure.inputs else figure.width / 2))
            if var not in figure.inputs:
                _path(lines, "arrow", f"M{xs[-1]:g} {end:g}l-3.5-7h7z")
        _path(lines, "line", _route(xs, start, tops[band + 1 :], end))
    return whole


def _title_end(static: StaticView, node: Node) -> float:
    return TITLE_X + text_width(static.title(node), LABEL_FONT + 1) + 8


def _frame(whole: _Figure, static: StaticView, node: Node, ports: list[float]) -> None:
    _rect(whole.element, static.paint(node), 0, 0, whole.width, whole.height, 9)
    _path(whole.element, "", "M9 10h8l-4 6z")
    _write(whole.element, static.title(node), "title", TITLE_X, 17)
    # The note goes where no edge comes down through the header.
    note = static.number(node) or static.scene.boxes[node].note
    start, needs = _title_end(static, node), text_width(note, NOTE_FONT) + 8
    if start + needs < min([whole.width, *ports]):
        _write(whole.element, note, "note", start, 17)
    elif whole.width - needs - 10 > max([start, *ports]):
        _write(whole.element, note, "note end", whole.width - 10, 17)
    _badges(whole.element, static, node, whole.width)


def _route(xs: list[float], start: float, tops: list[float], end: float) -> str:
    bends = (
        f"V{top - BEND:g}C{a:g} {top - 6:g} {b:g} {top - BEND:g} {b:g} {top - 5:g}"
        for a, b, top in zip(xs, xs[1:], tops, strict=False)
        if a != b
    )
    return f"M{xs[0]:g} {start:g}{''.join(bends)}V{end:g}"


def _legends(static: StaticView) -> list[_Figure]:
    shown = static.overlay
    if shown is None or not shown.numbers:
        return []
    title = shown.legend
    width, steps, element = max(200, text_width(title, NOTE_FONT)), 10, Element("g")
    _write(element, title, "note ink", 0, 11)
    top = 17
    if shown.bounds:
        for step in range(steps):
            paint = Paint(on_white(HEAT, STRONGEST * (step + 1) / steps), "none")
            _rect(element, paint, step * width / steps, top, width / steps, 10, 0)
        low, high = map(shown.format, shown.bounds)
        _write(element, low, "note", 0, 40)
        _write(element, high, "note end", width, 40)
        top += 29
    for place, (colour, meaning) in enumerate(shown.swatches):
        _rect(element, Paint(colour, "none"), 100 * place, top, 10, 10, 2)
        _write(element, meaning, "note", 100 * place + 15, top + 9)
    return [_Figure(element, width, top + (12 if shown.swatches else -4))]
