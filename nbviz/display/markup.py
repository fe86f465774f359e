"""The HTML of a graph: a picture, the scene, and the viewer that replaces the one by the other."""

from __future__ import annotations

import gzip
import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files

import orjson
from markupsafe import Markup

from nbviz.allocation import collector_paused
from nbviz.display.picture import picture_svg
from nbviz.scene import Scene, View, build_document

NOTEBOOK_CARD_BUDGET = 1_500_000
PAGE_CARD_BUDGET = 5_000_000
"""Bytes of tensor cards, before compression."""

PAGE_START = (
    '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="generator" content="nbviz">'
)
_PAGE = Markup(
    PAGE_START + '<meta name="viewport" content="width=device-width,initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,"><title>{title}</title>'
    '<body style="margin:0">{graph}</body></html>\n'
)
# An untrusted notebook drops the custom tag, its data and the script, and keeps the picture.
_GRAPH = Markup(
    '<{tag} class="nbviz" data-state="picture" {attributes}>'
    '<img alt="Graph of {title}" style="max-width:100%" src="data:image/svg+xml;base64,{picture}">'
    "</{tag}><script>{script}</script>"
)


@cache
def bundle(name: str) -> str:
    return files("nbviz.display").joinpath("static", name).read_text(encoding="utf-8")


def output_html(scene: Scene, view: View, card_budget: int | None, key: str, height: str) -> str:
    """A notebook output. `key` is how the viewer finds its widget, if that is on the page."""
    budget = NOTEBOOK_CARD_BUDGET if card_budget is None else card_budget
    return str(_graph(scene, view, budget, widget=key, height=height))


def page_html(scene: Scene, view: View, card_budget: int | None = None) -> str:
    budget = PAGE_CARD_BUDGET if card_budget is None else card_budget
    graph = _graph(scene, view, budget, page="", height="100vh")
    return str(_PAGE.format(title=scene.title, graph=graph))


@collector_paused()
def _graph(scene: Scene, view: View, card_budget: int, **data: str) -> Markup:
    document = orjson.dumps(build_document(scene, card_budget))
    data["view"] = orjson.dumps(view).decode()
    data["scene"] = b64encode(gzip.compress(document, compresslevel=2, mtime=0)).decode()
    picture = picture_svg(scene, {scene.groups[group] for group in View.first(scene).expanded})
    viewer = bundle("viewer.js")
    # Outputs saved by different releases can share a page, each with its own viewer.
    tag = f"nbviz-graph-{hashlib.sha256(viewer.encode()).hexdigest()[:8]}"
    script = f'if(!customElements.get("{tag}"))(()=>{{{viewer};viewer.define("{tag}")}})()'
    return _GRAPH.format(
        tag=tag,
        attributes=Markup(" ").join(Markup('data-{}="{}"').format(*item) for item in data.items()),
        title=scene.title,
        picture=b64encode(picture.encode()).decode(),
        script=Markup(script),
    )
