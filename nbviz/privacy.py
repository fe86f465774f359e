"""Keep the folders of the author's machine out of pages."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from pathlib import PureWindowsPath

_FRAME = re.compile(r'^\s*File "(.+)", line (\d+)|^(.+\.py)\((\d+)\): ', re.MULTILINE)
_IN_FRAMEWORK = re.compile(r"(-packages|python)[/\\]((paddle|torch|nbviz)[/\\]|decorator\.py)")
_PATH_ATTR = re.compile(r"path|file|dir(name|ectory)?$", re.IGNORECASE)
_FOLDER = r"""(?:[^/\\\n"']*[^/\\\s"'=:,(\[`<{][/\\]+)"""
_FOLDERS = re.compile(
    r"(?:(?P<certain>\bfile:/+(?:[A-Za-z]:/)?|\b[A-Za-z]:(?:\\+|/(?!/))|(?<![\w\\])\\{2,})"
    r"|(?<![\w./)\]])/(?![/\s]))"
    rf"""(?P<top>{_FOLDER}){_FOLDER}*(?=(?P<file>[\w.-]+\.\w+)|[^\s"'])"""
)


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


def without_folders(message: str) -> str:
    """An error's message, with each absolute path or `file:` URL cut to its last name."""

    def cut(found: re.Match[str]) -> str:
        # The name of an ONNX node, `/encoder/layer/MatMul`, only looks like a path.
        is_path = found["certain"] or found["file"] or os.path.isdir(f"/{found['top']}")
        return "" if is_path else found[0]

    return _FOLDERS.sub(cut, message)
