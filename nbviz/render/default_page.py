"""The page that the command writes when it is given no name.

It ends in a stamp, which tells the next run what it was made from and that nobody has edited it.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from nbviz.errors import NbvizError
from nbviz.filenames import shown_name
from nbviz.render.saving import encoded, write_atomically

_STAMP = "<!-- nbviz {} {} -->\n"
_STAMPED = re.compile(rb"(?P<page>.*)<!-- nbviz (?P<of>\w{16}) (?P<sum>\w{16}) -->\n", re.DOTALL)


class DefaultPage:
    """`NAME.html` for these files, or `NAME-2.html` if that is the page of other files."""

    def __init__(self, files: Sequence[str]) -> None:
        paths = [Path(os.path.abspath(os.path.expanduser(file))) for file in files]
        here = Path.cwd()
        near = (path.relative_to(here) if path.is_relative_to(here) else path for path in paths)
        self._sources = _digest(b"\0".join(sorted(map(os.fsencode, near))))
        name, number = _name(paths), 1
        self.path = Path(f"{name}.html")
        while os.path.lexists(self.path) and _sources_of(self.path) != self._sources:
            number += 1
            self.path = Path(f"{name}-{number}.html")

    def write(self, html: str) -> None:
        page = encoded(html)
        write_atomically(self.path, page + _STAMP.format(self._sources, _digest(page)).encode())


def _name(paths: list[Path]) -> str:
    if len(paths) != 1:
        return "report" if paths else "example"
    # A dot in the name of a folder, or in the prefix of Paddle's files, starts no suffix.
    name = shown_name(paths[0])
    return Path(name).stem if os.path.isfile(paths[0]) else name


def _sources_of(path: Path) -> str:
    is_readable = path.is_file() and os.access(path, os.R_OK)
    found = _STAMPED.fullmatch(path.read_bytes()) if is_readable else None
    if found is None or found["sum"].decode() != _digest(found["page"]):
        raise NbvizError(
            f"{path} exists, and may be your own work: remove it, or name the page with -o"
        )
    return found["of"].decode()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
