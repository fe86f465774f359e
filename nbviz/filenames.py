"""File names as text."""

import os
from pathlib import Path


def shown_name(path: Path) -> str:
    """A name in another encoding, as old archives have them, must still fit in a page."""
    return os.fsencode(path.name).decode(errors="replace")
