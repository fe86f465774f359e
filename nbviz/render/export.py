"""`nbviz.export`."""

from __future__ import annotations

import os
import re
from pathlib import Path

from nbviz.errors import NbvizError
from nbviz.render.picture import Picture, draw
from nbviz.render.saving import PICTURE_SUFFIXES, checked_path, write_atomically
from nbviz.render.sources import Graph, graph_of
from nbviz.render.static_view import StaticView, to_depth

MOST_PIXELS = 100_000_000
LONGEST_PDF_SIDE = 14_400
"""In points. Acrobat opens no larger page."""


def export(
    source: object, path: str | os.PathLike[str], *, depth: int | None = None, values: bool = True
) -> Path:
    """Write a graph as `.svg`, `.png`, `.pdf` or `.dot`.

    Args:
        source: A widget, a diff, or whatever `load` takes.
        path: The file to write. Its suffix chooses the format.
        depth: The levels of groups to open. Without it, a widget keeps its view; otherwise a
            picture has the viewer's first view, and DOT has every op.
        values: `False` leaves out constants and marks of NaN.

    Example:
        >>> nbviz.export("model.onnx", "model.svg", depth=2).name
        'model.svg'
    """
    target = checked_path(path, PICTURE_SUFFIXES)
    write_picture(graph_of(source, values=values), target, depth)
    return target


def write_picture(graph: Graph, target: Path, depth: int | None) -> None:
    suffix = target.suffix.lower()
    scene, view = graph.arrange(depth)
    if suffix == ".dot" and depth is None and graph.view is None:
        view = to_depth(scene, view, None)
    static = StaticView(scene, view)
    content: str | bytes
    match suffix:
        case ".dot":
            from nbviz.render.dot import digraph

            content = digraph(static).source
        case ".png":
            content = _png(draw(static))
        case ".pdf":
            content = _pdf(draw(static))
        case _:
            content = draw(static).svg
    write_atomically(target, content)


def _png(picture: Picture) -> bytes:
    from vl_convert import svg_to_png

    pixels = picture.width * picture.height
    if pixels > MOST_PIXELS:
        raise NbvizError(
            f"a picture of {picture.width:,}×{picture.height:,} pixels is too large for PNG;"
            " give a smaller depth, or write .svg or .pdf"
        )
    return svg_to_png(picture.svg, scale=2 if 4 * pixels <= MOST_PIXELS else 1)


def _pdf(picture: Picture) -> bytes:
    from vl_convert import svg_to_pdf

    scale = min(1, LONGEST_PDF_SIDE / max(picture.width, picture.height))
    size = f'width="{picture.width * scale:g}" height="{picture.height * scale:g}"'
    # The first size in the text is the root's, and its viewBox does the scaling.
    return svg_to_pdf(re.sub(r'width="\d+" height="\d+"', size, picture.svg, count=1))
