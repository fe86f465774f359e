"""The rule for attributes: one stays if its name and the sort of its value are both listed."""

from __future__ import annotations

import ast
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from nbviz.ir.dialect import Dialect, Sort
from nbviz.runs.redaction.words import WORDS


class Redacted(str):
    """The text in the place of an attribute, all or some of which is left out."""

    __slots__ = ()


LEFT_OUT = Redacted("(left out)")

_TYPE_OR_DEVICE = re.compile(
    r"(?:b?float|q?u?int|complex)\d{1,3}(?:_e\dm\d[a-z]{0,4})?|(?:cuda|mps|xpu)(?::\d{1,2})?"
)
_EQUATION = re.compile(r"[A-Za-z.,\s]*(?:->[A-Za-z.\s]*)?")
_INDEX_ITEM = re.compile(r"[^,:\[\]\s][^,:\[\]]*")
_PLACEHOLDERS = ("None", "...", "Tensor")


def shown_attribute(dialect: Dialect, op_type: str, name: str, value: Any) -> Any:
    match _sort(dialect, op_type, name), value:
        case "discrete", _ if _is_discrete(value):
            return value
        case "setting", _ if _is_numbers(value):
            return value
        case "name", str():
            return value
        case "equation", str() if _EQUATION.fullmatch(value):
            return value
        case "index", str():
            text = _INDEX_ITEM.sub(lambda item: item[0] if item[0] in _PLACEHOLDERS else "?", value)
            return value if text == value else Redacted(text)
        case "arguments", str():
            return _arguments(dialect, op_type, value)
    return LEFT_OUT


@lru_cache(maxsize=4096)
def _sort(dialect: Dialect, op_type: str, name: str) -> Sort | None:
    for sort, entries in dialect.attributes.items():
        for entry in entries.split():
            types, _, listed = entry.rpartition(".")
            if listed == name and fnmatchcase(op_type.lower(), types or "*"):
                return sort
    return None


def _is_discrete(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower() in WORDS or bool(_TYPE_OR_DEVICE.fullmatch(value))
    if isinstance(value, dict):
        return all(map(_is_discrete, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_discrete, value))
    return value is None or isinstance(value, int)


def _is_numbers(value: Any) -> bool:
    members = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(member, int | float) for member in members)


def _arguments(dialect: Dialect, op_type: str, text: str) -> str:
    """What may stay of a layer's own description, such as `3, 64, kernel_size=(7, 7)`."""
    try:
        call = ast.parse(f"layer({text})", mode="eval").body
        keywords = call.keywords if isinstance(call, ast.Call) else []
        given = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
    except (SyntaxError, TypeError, ValueError):
        return LEFT_OUT
    kept = ", ".join(
        f"{name}={value!r}"
        for name, value in given.items()
        if shown_attribute(dialect, op_type, name, value) is value
    )
    if kept == text:
        return text
    return Redacted(f"{kept}, …") if kept else LEFT_OUT
