"""The text form of a program and its ops, for the viewer's Text view."""

from __future__ import annotations

from collections.abc import Sequence

from nbviz.ir import Op, Program
from nbviz.scene.chunks import Chunks
from nbviz.scene.listing import Listing

MOST_OPS_WITH_TEXT = 2000
"""Text is several times the size of the rest, so for more ops it comes from the kernel."""


def put_texts(program: Program, chunks: Chunks) -> None:
    if len(program.ops) <= MOST_OPS_WITH_TEXT:
        made = texts([program, *program.ops])
        for op, text in zip([None, *range(len(program.ops))], made, strict=True):
            chunks.put({"kind": "text", "op": op}, text, sum(map(len, text.values())))


def texts(items: Sequence[Program | Op]) -> list[dict[str, str]]:
    """For each, the text without details, and with them if that differs."""
    dialect = items[0].dialect
    if dialect is None or dialect.has_paddle_text:
        from nbviz.formats.paddle.text import page_texts  # Its descriptors are slow to load.

        return [_both(plain, detailed) for plain, detailed in page_texts(items)]
    return list(map(_listed, items))


def _both(plain: str, detailed: str) -> dict[str, str]:
    return {"plain": plain} if plain == detailed else {"plain": plain, "detailed": detailed}


def _listed(item: Program | Op) -> dict[str, str]:
    plain, detailed = Listing(with_details=False), Listing(with_details=True)
    if isinstance(item, Op):
        return _both(plain.op(item), detailed.op(item))
    both = _both(plain.program(item), detailed.program(item))
    return both | {"lines": " ".join(str(plain.line_of.get(op, -1)) for op in item.ops)}
