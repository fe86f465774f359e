"""Everything that a call can reach, noted before it runs and put back as a whole."""

from __future__ import annotations

import io
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Container, Iterable
from contextlib import ExitStack
from functools import partial
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from nbviz.formats.live.state import code, holders, sealed
from nbviz.formats.live.state.code_state import CodeState
from nbviz.formats.live.state.holders import Holder
from nbviz.ir import Shareable

MOST_OBJECTS = 500_000
MOST_MEMBERS = 10_000
"""A larger container is a data set or a vocabulary. It is put back, but not what is in it."""
MOST_ARRAY_BYTES = 2**30

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, object})
_LIVE = frozenset(
    "_asyncio _queue _socket _thread asyncio concurrent multiprocessing queue socket sqlite3 ssl "  # noqa: SIM905
    "subprocess threading".split()
)
"""Their objects stand for something that goes on, and that cannot be turned back."""
_OUTSIDE = _LIVE | frozenset(
    "IPython _pytest _weakrefset enum ipykernel ipywidgets logging matplotlib nbviz pandas tqdm "  # noqa: SIM905
    "unittest.mock weakref".split()
)
"""Their objects report on a computation, lead to the whole process, or are half in C."""
_BAGS = ("argparse", "collections", "types")
"""Their objects only hold what the user puts in them."""
_LINKS: dict[type, Callable[[Any], Iterable[Any]]] = {
    tuple: tuple.__iter__,
    frozenset: frozenset.__iter__,
    MethodType: lambda method: (method.__self__, method.__func__),
    MethodWrapperType: lambda method: (method.__self__,),
    partial: lambda bound: (bound.func, bound.args, bound.keywords),
    property: lambda getter: (getter.fget, getter.fset),
    classmethod: lambda method: (method.__func__,),
    staticmethod: lambda method: (method.__func__,),
    weakref.ref: lambda reference: (weakref.ref.__call__(reference),),
}
"""What the objects that cannot change refer to."""

Step = Callable[[Any], object]


class Snapshot(ExitStack):
    """`note` what a call can reach, make the call, and leave the `with` block to put it back.

    It follows attributes, containers and closures everywhere, and globals and classes in the
    user's own code. A framework extends `steps_for` to note what its objects hide.
    """

    def __init__(self, layers: tuple[type, ...] = (), symbols: tuple[type, ...] = ()) -> None:
        """`layers` are the classes that models are made of, which are noted whatever they hold.

        What the call adds to a list or dict that it never reads is its output, and stays there.
        That is, unless it has `symbols` in it, which mean nothing once the trace is over.
        """
        super().__init__()
        self._layers = layers
        self._code = CodeState(self, symbols)
        self.notes: list[str] = []
        """For the user: what was too large to note."""
        self.uncopied: list[np.ndarray[Any, Any]] = []
        self._seen: dict[int, object] = {}
        self._pending: deque[object] = deque()
        self._steps: dict[type, list[Step]] = {}
        self._holders: list[Holder] = []
        self._empty: list[tuple[Any, Any]] = []
        self._classes: list[tuple[object, type]] = []
        self._arrays: list[np.ndarray[Any, Any]] = []
        self._duplicates: dict[int, Any] = {}

    def note(self, source: object, *others: object) -> None:
        """Nearest first, and without running any of the user's code."""
        self._code.begin_at(source)
        for undo in sealed.note_global_generators():
            self.callback(undo)
        self.callback(self._refill, set(sys.modules))
        self.follow((source, *others))
        seen, pending = self._seen, self._pending
        while pending and len(seen) < MOST_OBJECTS:
            value = pending.popleft()
            if id(value) not in seen:
                seen[id(value)] = value
                if (cls := type(value)) not in self._steps:
                    self._steps[cls] = self.steps_for(cls)
                for step in self._steps[cls]:
                    step(value)
        if pending:
            self.notes.append(
                Shareable(
                    f"The call can reach over {MOST_OBJECTS:,} objects, and only the nearest were "
                    "put back after it."
                )
            )
        self._copy_arrays()
        self.replace(self._duplicates)

    def follow(self, values: Iterable[object]) -> None:
        self._pending.extend([value for value in values if type(value) not in _ATOMS])

    def hold(self, holder: Holder) -> None:
        self._holders.append(holder)
        if len(holder.members) <= MOST_MEMBERS:
            self.follow(holder.members)

    def has(self, value: object) -> bool:
        return id(value) in self._seen

    def replace(self, by_id: dict[int, Any], within: Container[int] | None = None) -> None:
        """Until the end, put other objects in the place of these, everywhere or `within` some."""
        for holder in self._holders if by_id else ():
            if within is None or id(holder.owner) in within:
                holder.fill(holders.replaced(member, by_id) for member in holder.read())

    def steps_for(self, cls: type) -> list[Step]:
        """What notes an object of this class, and follows it."""
        if issubclass(cls, type):
            return [self._code.note_class]
        if issubclass(cls, ModuleType):
            return [self._code.note_module]
        if issubclass(cls, threading.local):
            return [lambda local: self.follow([vars(local)])]
        steps: list[Step] = []
        for base in cls.__mro__:
            if base in holders.CONTAINERS:
                steps = [partial(self._note_container, base)]
            elif base in _LINKS:
                steps = [partial(self._follow_links, _LINKS[base])]
            elif base in sealed.SEALED:
                steps = [partial(self._note_sealed, sealed.SEALED[base])]
            elif base in sealed.COUNTERS:
                steps = [partial(self._note_counter, sealed.COUNTERS[base])]
            elif base is np.ndarray:
                steps = [self._note_array]
            elif base is BuiltinMethodType:
                steps = [self._code.note_builtin]
            elif base is FunctionType:
                steps = [self._code.note_function]
            elif not _OUTSIDE.isdisjoint((base.__module__, code.package_of(base.__module__))):
                return []
            if steps:
                break
        if holders.has_attributes(cls):
            is_plain = not steps and not issubclass(cls, self._layers)
            steps.append(self._note_object if is_plain else self._note_attributes)
        if slots := holders.slots_of(cls):
            steps.append(lambda value: self.hold(holders.Slots(value, slots)))
        self.follow(cls.__mro__)
        return steps

    def _note_attributes(self, value: object) -> None:
        self._classes.append((value, type(value)))
        self._pending.append(object.__getattribute__(value, "__dict__"))

    def _note_object(self, value: object) -> None:
        """An object around a file, a lock or a stream is left as a whole, since that part is."""
        cls = type(value)
        is_stream = hasattr(cls, "__next__")
        if is_stream or not (cls.__module__ in _BAGS or self._code.is_own(cls.__module__)):
            members = object.__getattribute__(value, "__dict__").values()
            kinds = set(map(type, members))
            if any(_is_live(kind) or (is_stream and hasattr(kind, "__next__")) for kind in kinds):
                self.follow(each for each in members if issubclass(type(each), self._layers))
                return
        self._note_attributes(value)

    def _note_container(self, base: Any, value: Any) -> None:
        if base.__len__(value):
            self.hold(holders.Container(value, base))
        else:
            self._empty.append((value, base))  # Most are tables of hooks, and this is quicker.

    def _follow_links(self, links: Callable[[Any], Iterable[Any]], value: object) -> None:
        self.follow(links(value))

    def _note_sealed(self, note: Callable[[Any], sealed.Undo], value: object) -> None:
        # A library memoizes what it must do only once, such as building an extension.
        if type(value) is not sealed.MEMOIZED or self._code.is_own(value.__module__):
            self.callback(note(value))

    def _note_counter(self, duplicate: Callable[[Any], Any], counter: object) -> None:
        self._duplicates[id(counter)] = duplicate(counter)

    def _note_array(self, value: np.ndarray[Any, Any]) -> None:
        array = np.ndarray.view(value, np.ndarray)
        if array.flags.writeable:
            self._arrays.append(array)
        if array.dtype == object and array.size <= MOST_MEMBERS:
            self.follow(array.flat)

    def _copy_arrays(self) -> None:
        room = MOST_ARRAY_BYTES
        for array in sorted(self._arrays, key=lambda array: array.nbytes):
            room -= array.nbytes
            if room < 0:
                self.uncopied.append(array)
            else:
                self.callback(sealed.note_array(array))
        if self.uncopied:
            self.notes.append(
                Shareable(
                    "The call can reach over 1 GiB of numpy arrays. What numpy writes to the "
                    "largest of them is not undone."
                )
            )

    def _refill(self, imported: set[str]) -> None:
        registered = self._registrations(sys.modules.keys() - imported)
        for value, cls in self._classes:
            if type(value) is not cls:
                object.__setattr__(value, "__class__", cls)
        for value, base in self._empty:
            if base.__len__(value):
                base.clear(value)
        for holder in self._holders:
            holder.fill(holder.members)
        for registry, key, member in registered:
            registry.setdefault(key, member)

    def _registrations(self, modules: set[str]) -> list[tuple[dict[Any, Any], Any, Any]]:
        """What modules that the call imported have entered in tables, as they do only once."""
        tables = [table for table in self._seen.values() if type(table) is dict] if modules else []
        return [
            (table, key, member)
            for table in tables
            for key, member in table.items()
            if issubclass(type(member), type | FunctionType) and member.__module__ in modules
        ]


def _is_live(cls: type) -> bool:
    return issubclass(cls, io.IOBase) or code.package_of(cls.__module__) in _LIVE
