"""The text form of a program and its ops, for the viewer's Text view."""

from __future__ import annotations

from nbviz.program import Op, Program, page_text

MOST_OPS_WITH_TEXT = 2000
"""Text is several times the size of the rest, so for more ops it comes from the kernel."""


def texts(item: Program | Op, *, values: bool) -> list[str]:
    """Without details, and then with them if that differs."""
    return list(dict.fromkeys(page_text(item, details, values=values) for details in (False, True)))
