"""The text form of a program and its ops, for the viewer's Text view."""

from __future__ import annotations

from collections.abc import Iterable

from nbviz.formats.paddle.text import page_texts
from nbviz.ir import Op, Program
from nbviz.scene.chunks import Chunks

MOST_OPS_WITH_TEXT = 2000
"""Text is several times the size of the rest, so for more ops it comes from the kernel."""


def put_texts(program: Program, chunks: Chunks) -> None:
    if len(program.ops) <= MOST_OPS_WITH_TEXT:
        made = texts([program, *program.ops])
        for op, text in zip([None, *range(len(program.ops))], made, strict=True):
            chunks.put({"kind": "text", "op": op}, text, sum(map(len, text.values())))


def texts(items: Iterable[Program | Op]) -> list[dict[str, str]]:
    """For each, the text without details, and with them if that differs."""
    return [
        {"plain": plain} if plain == detailed else {"plain": plain, "detailed": detailed}
        for plain, detailed in page_texts(items)
    ]
