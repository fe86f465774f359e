"""Tell from the Python stack which module an op runs in, and on which line.

The stack sees what hooks miss, such as `self.child.encode(x)`, and it changes no module.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

import torch
from torch import nn

from nbviz.formats.live import keras_layers
from nbviz.formats.live.tracing import source_line
from nbviz.formats.torch.members import class_name, joined, uncompiled
from nbviz.ir import Program

_TORCH = os.path.dirname(torch.__file__) + os.sep
_TORCH_LAYERS = os.path.dirname(nn.modules.__file__)
_SHARDING = tuple(
    os.path.join(_TORCH, "distributed", *folders, "fsdp") for folders in ((), ("_composable",))
)
_KERAS = os.path.join("", "keras", "src", "")
_HERE = os.path.dirname(__file__)


class _Place(NamedTuple):
    scope: tuple[str, ...]
    modules: tuple[nn.Module, ...]
    """The modules being called, outermost first."""
    frame: FrameType | None
    """The innermost frame that has a line worth showing."""
    is_sharding: bool = False
    """Whether FSDP is at its own work of gathering and freeing weights."""
    is_importing: bool = False


class Scopes:
    def __init__(
        self, program: Program, root: nn.Module | None, adopt: Callable[[str, nn.Module], None]
    ) -> None:
        self.paths: dict[nn.Module, str] = {}
        """The full name of each known module."""
        self.children: dict[nn.Module, dict[nn.Module, str]] = {}
        self._program = program
        self._adopt = adopt
        self._strangers: Counter[str] = Counter()
        self._stack: dict[FrameType, _Place] = {}
        self._outside = _Place((), () if root is None else (root,), None)
        self.place = self._outside
        """Where the last op was found."""

    def start(self, frame: FrameType, scope: tuple[str, ...]) -> None:
        """Name the frame that calls the user's code."""
        self._stack = {frame: self._outside._replace(scope=scope)}

    def stop(self) -> None:
        self._stack, self.place = {}, self._outside

    def locate(self, frame: FrameType | None) -> tuple[tuple[str, ...], str | None]:
        """The scope and the source line of the code that runs in `frame`."""
        entered = []
        while frame is not None and frame not in self._stack:
            entered.append(frame)
            frame = frame.f_back
        if frame is None:
            self.place = self._outside
            return (), None
        # Frames that have returned must go, since they keep their tensors alive.
        while next(reversed(self._stack)) is not frame:
            self._stack.popitem()
        place = self._stack[frame]
        for frame in reversed(entered):
            place = self._stack[frame] = self._enter(place, frame)
        self.place = place
        line = place.frame and source_line(place.frame.f_code.co_filename, place.frame.f_lineno)
        return place.scope, line

    def weight_name(self, weight: torch.Tensor) -> str | None:
        """The name of a weight that one of the modules being called holds just now."""
        for caller in reversed(self.place.modules):
            for module in caller.modules():
                for name, held in module._parameters.items():
                    if held is weight and module in self.paths:
                        return joined(self.paths[module], name)
        return None

    def _enter(self, place: _Place, frame: FrameType) -> _Place:
        code = frame.f_code
        scope, modules, shown, is_sharding, is_importing = place
        if is_importing or code.co_filename.startswith(_HERE):
            return place
        if code.co_filename.startswith("<frozen importlib"):
            return place._replace(is_importing=True)
        if _is_worth_showing(frame, shown):
            shown, is_sharding = frame, False
        is_sharding = is_sharding or code.co_filename.startswith(_SHARDING)
        if code.co_argcount and code.co_varnames[0] == "self":
            module = frame.f_locals.get("self")
            if isinstance(module, nn.Module) and _is_new(module := uncompiled(module), modules):
                scope = (*scope, self._name(module, modules))
                modules = (*modules, module)
                is_sharding = code.co_filename.startswith(_SHARDING)
                self._program.scope_types.setdefault(scope, class_name(module))
        return _Place(scope, modules, shown, is_sharding)

    def _name(self, module: nn.Module, callers: tuple[nn.Module, ...]) -> str:
        caller = callers[-1] if callers else None
        if module not in self.paths:
            kind = class_name(module)
            self._strangers[kind] += 1
            name = kind if self._strangers[kind] == 1 else f"{kind}_{self._strangers[kind]}"
            self._adopt(joined(self.paths.get(caller, ""), name), module)
        if caller is None:
            return self.paths[module]
        for outer in reversed(callers):  # A wrapper may stand between a module and its owner.
            if own_name := self.children[outer].get(module):
                return own_name
        return self.paths[module].removeprefix(f"{self.paths[caller]}.")


def _is_new(module: nn.Module, callers: tuple[nn.Module, ...]) -> bool:
    if module in callers:
        return False
    return not (callers and keras_layers.is_inner_graph(module, callers[-1]))


def _is_worth_showing(frame: FrameType, shown: FrameType | None) -> bool:
    if frame.f_code.co_filename.startswith(_TORCH):
        return _stands_in(frame, shown)
    if _KERAS in frame.f_code.co_filename and shown is not None:
        return _KERAS in shown.f_code.co_filename and frame.f_code.co_name == "call"
    return True


def _stands_in(frame: FrameType, shown: FrameType | None) -> bool:
    """In a model made of torch's own layers only, their `forward` is the best line there is."""
    is_layer = frame.f_code.co_name == "forward" and _TORCH_LAYERS in frame.f_code.co_filename
    return is_layer and (shown is None or shown.f_code.co_filename.startswith(_TORCH))
