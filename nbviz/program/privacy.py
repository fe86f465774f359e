"""Keep the folders of the author's machine out of pages."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from pathlib import PureWindowsPath

_FRAME = re.compile(r'^\s*File "(.+)", line (\d+)|^(.+\.py)\((\d+)\): ', re.MULTILINE)
_IN_FRAMEWORK = re.compile(r"(-packages|python)[/\\]((paddle|torch|nbviz)[/\\]|decorator\.py)")
_PATH_ATTR = re.compile(r"path|file|dir(name|ectory)?$", re.IGNORECASE)


def _file_and_line(path: str, line: int) -> str:
    return f"{PureWindowsPath(path).name}:{line}"


def user_location(
    innermost_first: Iterable[str], describe: Callable[[str, int], str] = _file_and_line
) -> str | None:
    """`file.py:12` of the first line of a call stack that is a frame outside the framework."""
    for text in innermost_first:
        if frame := _FRAME.match(text):
            path, line = filter(None, frame.groups())
            if not _IN_FRAMEWORK.search(path):
                return describe(path, int(line))
    return None


def without_folder(attr_name: str, text: str) -> str:
    """Only the file's name, where an attribute holds an absolute path."""
    if _PATH_ATTR.search(attr_name) and PureWindowsPath(text).root:
        return PureWindowsPath(text).name
    return text
