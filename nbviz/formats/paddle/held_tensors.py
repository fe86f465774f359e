"""Let code that Paddle does not convert compute with the tensors that a layer holds."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import paddle

from nbviz.formats.live.patching import patched

_OPERATORS = "add div floordiv matmul mod mul pow sub truediv".split()  # noqa: SIM905
_EAGER_ONLY = (
    *(f"__{side}{name}__" for name in _OPERATORS for side in ("", "r")),
    *(f"__{name}__" for name in ("eq", "ge", "getitem", "gt", "le", "lt", "ne", "setitem")),
    *("T", "astype", "clone", "contiguous", "copy_", "detach", "mT"),
)
"""In static mode, each of these crashes the process."""


@contextmanager
def eager_ops_made_static() -> Iterator[None]:
    with ExitStack() as stack:
        for name in _EAGER_ONLY:
            if (eager := inspect.getattr_static(paddle.Tensor, name, None)) is not None:
                stack.enter_context(patched(paddle.Tensor, name, _ByMode(name, eager)))
        yield


class _ByMode:
    def __init__(self, name: str, eager: Any) -> None:
        self._name, self._eager = name, eager

    def __get__(self, tensor: Any, owner: type) -> Any:
        if tensor is None or paddle.in_dynamic_mode():
            return self._eager.__get__(tensor, owner)
        return getattr(paddle.pir.core._convert_into_value(tensor), self._name)
