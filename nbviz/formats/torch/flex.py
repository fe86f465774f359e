"""Find the tensors that flex attention reads through its `score_mod` and `mask_mod`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from nbviz.formats.torch import calls
from nbviz.formats.torch.compat import unwrapped


class Captures(TorchFunctionMode):  # type: ignore[misc]
    """They are no operands of the op, so only running the two functions tells."""

    def __init__(self, is_from_outside: Callable[[torch.Tensor], bool]) -> None:
        super().__init__()
        self.tensors: dict[int, torch.Tensor] = {}
        self._is_from_outside = is_from_outside

    def watching(self, args: Sequence[Any]) -> Any:
        """The op's arguments, with each function among them watched."""
        return calls.map_values(tuple(args), lambda v: self._watched(v) if callable(v) else v)

    def _watched(self, function: Any) -> Any:
        def run(*args: Any) -> Any:
            with self:
                return function(*args)

        return run

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        for tensor in calls.flat_tensors([*args, *kwargs.values()]):
            if self._is_from_outside(unwrapped(tensor)):
                self.tensors[id(tensor)] = tensor
        return function(*args, **kwargs)
