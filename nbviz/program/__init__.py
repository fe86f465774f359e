"""The program model that every reader produces and every view draws."""

from nbviz.program.feed_fetch import FeedFetchError, has_feed_operators, has_fetch_operators
from nbviz.program.model import Block, Failure, Op, Program
from nbviz.program.redaction import redacted
from nbviz.program.shareable import Shareable
from nbviz.program.text import page_text, page_texts
from nbviz.program.var import Dim, Role, Storage, Var

__all__ = [
    "Block",
    "Dim",
    "Failure",
    "FeedFetchError",
    "Op",
    "Program",
    "Role",
    "Shareable",
    "Storage",
    "Var",
    "has_feed_operators",
    "has_fetch_operators",
    "page_text",
    "page_texts",
    "redacted",
]
