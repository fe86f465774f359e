"""What the worker's process does with a file."""

from __future__ import annotations

import os
from functools import lru_cache, partial
from pathlib import Path

from jupyter_core.paths import is_hidden
from markupsafe import Markup

from nbviz.display.markup import output_html
from nbviz.display.server.worker import Job
from nbviz.display.sources import is_tensor_file
from nbviz.errors import NbvizError
from nbviz.readers import load
from nbviz.readers.files.stored import StoredFile, is_withheld
from nbviz.scene import Scene, View
from nbviz.scene.answers import answer
from nbviz.tensors import tensor

# In a notebook, a long table scrolls within its output. Here the tab scrolls.
_TENSOR_PAGE = Markup(
    "<style>.nbviz-tensors div{{max-height:none!important}}</style>"
    '<div class="nbviz-tensors jp-RenderedHTMLCommon" style="padding:16px">{}</div>'
)


def reply_to(job: Job) -> object:
    # A model names its weight files itself, so they have not been through the contents manager.
    is_withheld.set(partial(_is_withheld, job))
    try:
        return _page(job.path) if job.request is None else _left_out(job)
    except NbvizError as error:
        raise NbvizError(str(error).replace(str(job.path), job.path.name)) from None


def _page(path: Path) -> dict[str, str]:
    version = _version(path)
    if is_tensor_file(path):
        html = str(_TENSOR_PAGE.format(Markup(tensor(path)._repr_html_())))
    else:
        _scene.cache_clear()  # Weight files may have changed, or arrived.
        scene = _scene(path, version)
        html = output_html(scene, View.first(scene), card_budget=0, page="", height="100%")
    return {"html": html, "version": version}


def _left_out(job: Job) -> object:
    if _version(job.path) != job.version:
        raise NbvizError(f"{job.path.name} has changed since it was opened; reload it from disk")
    assert job.request is not None
    return answer(_scene(job.path, job.version), job.request)


@lru_cache(maxsize=2)
def _scene(path: Path, _version: str) -> Scene:
    return Scene(load(path))


def _version(path: Path) -> str:
    status = StoredFile(path).path.stat()  # Which refuses a pipe, whose reading would never end.
    return f"{status.st_size}-{status.st_mtime_ns}"


def _is_withheld(job: Job, path: Path) -> bool:
    # `is_hidden` cancels `link/..`, though it may lead into a hidden folder.
    return not job.allow_hidden and (os.pardir in path.parts or is_hidden(path, job.root))
