"""What the server asks of its worker."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    path: Path
    root: Path
    allow_hidden: bool
    request: dict[str, Any] | None
    """What the viewer asks for; `None` for the page itself."""
    version: str
    """Of the file, when the page that asks was made."""
