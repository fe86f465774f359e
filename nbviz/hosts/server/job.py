"""What the server asks of its worker."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from nbviz.protocol import Request


@dataclass(frozen=True)
class Job:
    path: Path
    root: Path
    allow_hidden: bool
    request: Request
    version: str
    """Of the file, when the page that asks was made."""
