"""The state that code holds: closures, defaults, globals and class attributes."""

from __future__ import annotations

import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from functools import partial
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any, Protocol

from nbviz.formats.live.state import code, holders
from nbviz.formats.live.state.holders import Holder

_LOGS: dict[type, type] = {
    list: list,
    set: set,
    dict: dict,
    defaultdict: dict,
    OrderedDict: OrderedDict,
}
"""The classes that a log may have, each with the built-in one that it is read by."""


class Walk(Protocol):
    def follow(self, values: Iterable[object]) -> None: ...

    def hold(self, holder: Holder) -> None: ...

    def callback(self, undo: Any, /) -> Any: ...


class CodeState:
    """Globals and classes are followed only in the user's own code. A library's lead everywhere."""

    def __init__(self, walk: Walk, symbols: tuple[type, ...]) -> None:
        self._walk, self._symbols = walk, symbols
        self._modules: list[ModuleType] = []
        self._attribute_names: set[str] = set()
        self._traced_package: str | None = None

    def begin_at(self, source: object) -> None:
        if type(source) is FunctionType and not code.is_framework(source.__module__):
            self._traced_package = code.package_of(source.__module__)

    def is_own(self, module_name: object) -> bool:
        is_traced = code.package_of(module_name) == self._traced_package
        return is_traced or not code.is_installed(module_name)

    def note_function(self, function: FunctionType) -> None:
        walk, namespace = self._walk, function.__globals__
        walk.follow((function.__defaults__, function.__kwdefaults__))
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if not self.is_own(namespace.get("__name__")):
            walk.follow(cells.values())
            return
        names = code.names_in(function.__code__)
        for name in names.variables | cells.keys():
            holder = (
                holders.Slots(cells[name], holders.CELL_SLOTS)
                if name in cells
                else holders.Entries(namespace, [name])
            )
            (value,) = holder.members
            if name in names.only_added_to and type(value) in _LOGS:
                self._note_log(value)
            else:
                walk.hold(holder)
        beside = [f"{namespace.get('__package__')}.{name}".rstrip(".") for name in names.imports]
        walk.follow(map(sys.modules.get, (*names.imports, *beside)))
        unseen = names.attributes - self._attribute_names
        self._attribute_names |= unseen
        for module in self._modules:
            walk.hold(holders.Entries(vars(module), unseen))

    def note_builtin(self, method: BuiltinMethodType) -> None:
        if method.__name__ in code.ADDING and type(method.__self__) in _LOGS:
            self._note_log(method.__self__)
        else:
            self._walk.follow([method.__self__])

    def note_module(self, module: ModuleType) -> None:
        if self.is_own(object.__getattribute__(module, "__dict__").get("__name__")):
            self._modules.append(module)
            self._walk.hold(holders.Entries(vars(module), self._attribute_names))

    def note_class(self, cls: type) -> None:
        if self.is_own(cls.__module__):
            self._walk.hold(holders.ClassAttributes(cls))
        self._walk.follow(cls.__mro__)

    def _note_log(self, log: Any) -> None:
        whole = holders.Container(log, _LOGS[type(log)])
        self._walk.callback(partial(self._keep_additions, whole, log.copy()))

    def _keep_additions(self, whole: Holder, before: Any) -> None:
        log = whole.owner
        if self._symbols and holders.holds(log, self._symbols):
            whole.fill(whole.members)
        elif isinstance(log, list):
            log[: len(before)] = before
        else:
            log.update(before)
