"""The Graphviz inside pygraphviz, which is loaded only when something is laid out."""

from __future__ import annotations

from typing import Any

from nbviz.errors import NbvizError


def parsed(dot: str) -> Any:
    try:
        import pygraphviz
    except ImportError as error:  # Its wheel for Linux needs libraries that slim images lack.
        raise NbvizError(
            f"cannot load Graphviz ({error}). On Debian or Ubuntu: "
            "apt-get install libglib2.0-0 libexpat1 libxext6 libxrender1"
        ) from error
    return pygraphviz.AGraph(string=dot)
