"""The places where Python keeps a reference: how each is read, and how it is filled again."""

from __future__ import annotations

import operator
from collections import OrderedDict, deque
from collections.abc import Collection, Iterable
from types import CellType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any, Protocol

CONTAINERS = (OrderedDict, dict, list, set, deque)
_MISSING = object()
CELL_SLOTS = [vars(CellType)["cell_contents"]]


class Holder(Protocol):
    """Notes its members when it is made."""

    owner: Any
    members: Collection[Any]

    def read(self) -> Collection[Any]:
        """The members as they are now."""

    def fill(self, members: Iterable[Any]) -> None:
        """Make these the members, in the order of `members`. Does nothing if they are."""


class Container:
    """Goes by the built-in class, since a subclass may forbid changes or compute its items."""

    __slots__ = ("_base", "_keys", "members", "owner")

    def __init__(self, owner: Any, base: Any) -> None:
        self.owner, self._base = owner, base
        self._keys = list(base.keys(owner)) if issubclass(base, dict) else None
        self.members = self.read()

    def read(self) -> Collection[Any]:
        return list((self._base.__iter__ if self._keys is None else self._base.values)(self.owner))

    def fill(self, members: Iterable[Any]) -> None:
        base, owner, wanted = self._base, self.owner, list(members)
        has_its_keys = self._keys is None or _are_same(base.keys(owner), self._keys)
        if has_its_keys and _are_same(self.read(), wanted):
            return
        base.clear(owner)
        if self._keys is None:
            (set.update if base is set else base.extend)(owner, wanted)
        else:
            for key, member in zip(self._keys, wanted, strict=True):
                base.__setitem__(owner, key, member)


class Entries:
    """Some entries of a namespace or a dict, whose others are none of our business."""

    __slots__ = ("_names", "members", "owner")

    def __init__(self, owner: dict[Any, Any], names: Iterable[Any]) -> None:
        self.owner, self._names = owner, list(names)
        self.members = self.read()

    def read(self) -> Collection[Any]:
        return [self.owner.get(name, _MISSING) for name in self._names]

    def fill(self, members: Iterable[Any]) -> None:
        for name, member in zip(self._names, members, strict=True):
            present = self.owner.get(name, _MISSING)
            # An import binds a name once, and would not bind it again.
            if present is member or (member is _MISSING and type(present) is ModuleType):
                continue
            if member is _MISSING:
                del self.owner[name]
            else:
                self.owner[name] = member


class Slots:
    """The attributes in an object's `__slots__`, or the content of a closure's cell."""

    __slots__ = ("_slots", "members", "owner")

    def __init__(self, owner: Any, slots: list[Any]) -> None:
        self.owner, self._slots = owner, slots
        self.members = self.read()

    def read(self) -> Collection[Any]:
        return list(map(self._read, self._slots))

    def _read(self, slot: Any) -> Any:
        try:
            return slot.__get__(self.owner)
        except (AttributeError, ValueError):
            return _MISSING

    def fill(self, members: Iterable[Any]) -> None:
        for slot, member in zip(self._slots, members, strict=True):
            if self._read(slot) is not member:
                if member is _MISSING:
                    slot.__delete__(self.owner)
                else:
                    slot.__set__(self.owner, member)


class ClassAttributes:
    __slots__ = ("_names", "members", "owner")

    def __init__(self, owner: type) -> None:
        self.owner, self._names = owner, list(vars(owner))
        self.members = self.read()

    def read(self) -> Collection[Any]:
        return list(vars(self.owner).values())

    def fill(self, members: Iterable[Any]) -> None:
        wanted = dict(zip(self._names, members, strict=True))
        for name in vars(self.owner).keys() - wanted.keys():
            type.__delattr__(self.owner, name)
        for name, member in wanted.items():
            if vars(self.owner).get(name, _MISSING) is not member:
                type.__setattr__(self.owner, name, member)


def has_attributes(cls: type) -> bool:
    """Whether its objects have a `__dict__`, and a real one rather than a proxy's."""
    found = next((vars(base)["__dict__"] for base in cls.__mro__ if "__dict__" in vars(base)), None)
    return isinstance(found, GetSetDescriptorType | MemberDescriptorType)


def slots_of(cls: type) -> list[Any]:
    if cls is CellType:
        return CELL_SLOTS
    declared = (vars(base).values() for base in cls.__mro__ if "__slots__" in vars(base))
    return [slot for values in declared for slot in values if type(slot) is MemberDescriptorType]


def replaced(value: Any, by_id: dict[int, Any]) -> Any:
    """What takes a value's place. A tuple cannot be changed, so it is made anew if need be."""
    if not isinstance(value, tuple):
        return by_id.get(id(value), value)
    members = [replaced(member, by_id) for member in value]
    return value if _are_same(members, value) else getattr(value, "_make", type(value))(members)


def holds(value: Any, classes: tuple[type, ...], depth: int = 8) -> bool:
    """Whether a value is of these classes, or is a container with one in it."""
    if not isinstance(value, (tuple, *CONTAINERS)):
        return isinstance(value, classes)
    members = value.values() if isinstance(value, dict) else value
    return depth > 0 and any(holds(member, classes, depth - 1) for member in members)


def _are_same(these: Collection[Any], those: Collection[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))
