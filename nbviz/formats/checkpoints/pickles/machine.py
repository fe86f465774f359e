"""Follow a pickle's instructions, and only write down what they would do.

`pickle.Unpickler` is no help, even with its own `find_class`: a dozen bytes make it take gigabytes
or hash a tuple for ever, and it holds every array of the file in memory.
"""

from __future__ import annotations

import io
import pickletools
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from nbviz.formats.files.damage import damaged
from nbviz.formats.files.unchanged import FileError

MOST_STEPS = 3_000_000
"""A tensor takes about thirty."""
LONGEST_INLINE = 1024
_TRUNCATED = "it is truncated"
_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_LONG = {
    **dict.fromkeys(("BINBYTES", "BINSTRING", "BINUNICODE", "LONG4"), 4),
    **dict.fromkeys(("BINBYTES8", "BINUNICODE8", "BYTEARRAY8"), 8),
}
"""The instructions whose argument may be large, and how many bytes give its length."""
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass(eq=False, slots=True)
class Name:
    """A class or a function: `torch.FloatStorage`."""

    text: str


@dataclass(eq=False, slots=True)
class Made:
    """What a call would return, and what would be put in it."""

    maker: Any
    args: Any
    state: Any = None
    items: list[Any] = field(default_factory=list)
    entries: dict[Any, Any] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Reference:
    """What the file keeps outside the pickle."""

    id: Any


@dataclass(eq=False, slots=True)
class Span:
    """Long bytes or text, left in the file."""

    offset: int
    length: int
    is_text: bool


class Machine:
    """The pickles of one file, which share a limit."""

    def __init__(self) -> None:
        self.references: list[Reference] = []
        self._steps = iter(range(MOST_STEPS))

    def load(self, stream: IO[bytes], size: int) -> Any:
        """The next pickle in a stream of `size` bytes."""
        try:
            return self._follow(stream, size)
        except (IndexError, KeyError, ValueError, struct.error):
            if stream.tell() >= size:
                raise FileError(_TRUNCATED) from None
            raise damaged(f"its pickle is malformed at byte {stream.tell():,}") from None

    def _follow(self, stream: IO[bytes], size: int) -> Any:
        stack: list[Any] = []
        marked: list[list[Any]] = []
        memo: dict[int, Any] = {}
        for _ in self._steps:
            name, read_argument, action = _INSTRUCTIONS[stream.read(1)]
            argument: Any = read_argument(stream) if read_argument else None
            if action == "push":
                stack.append(argument)
            elif action == "put":
                memo[len(memo) if argument is None else argument % 2**32] = stack[-1]
            elif action == "get":
                stack.append(memo[argument])
            elif action == "mark":
                marked.append(stack)
                stack = []
            elif action == "unmark" or (name == "POP" and not stack):
                items, stack = stack, marked.pop()
                _use_marked(name, argument, items, stack)
            elif action == "long":
                stack.append(_long_argument(name, stream, size))
            elif name == "STOP":
                return stack.pop()
            elif name in ("PERSID", "BINPERSID"):
                stack.append(Reference(stack.pop() if argument is None else argument))
                self.references.append(stack[-1])
            else:
                _use_stack(name, argument, stack)
        raise FileError(f"its pickle goes on for over {MOST_STEPS:,} steps")


def _instruction(opcode: pickletools.OpcodeInfo) -> tuple[str, Callable[[Any], Any] | None, str]:
    name = opcode.name
    if name in _LONG:
        return name, None, "long"
    if name in _CONSTANTS:
        return name, lambda _: _CONSTANTS[name], "push"
    if name.endswith(("PUT", "MEMOIZE", "GET")):
        action = "get" if name.endswith("GET") else "put"
    elif name.endswith(
        ("INT", "INT1", "INT2", "LONG", "LONG1", "FLOAT", "STRING", "BYTES", "CODE")
    ):
        action = "push"
    else:
        is_marked = pickletools.markobject in opcode.stack_before
        action = "unmark" if is_marked else name.lower()
    return name, opcode.arg.reader if opcode.arg else None, action


_INSTRUCTIONS = {code: _instruction(opcode) for code, opcode in _OPCODES.items()}


def _long_argument(name: str, stream: IO[bytes], size: int) -> Any:
    length = int.from_bytes(stream.read(_LONG[name]), "little")
    if length > LONGEST_INLINE:
        end = stream.seek(min(length, size), io.SEEK_CUR)
        if end > size:
            raise FileError(_TRUNCATED)
        return Span(end - length, length, is_text="UNICODE" in name)
    data = stream.read(length)
    if name == "LONG4":
        return int.from_bytes(data, "little", signed=True)
    if name == "BINSTRING":  # Python 2's, which is text and bytes alike.
        return data.decode("latin-1")
    return data.decode(errors="replace") if "UNICODE" in name else data


def _use_marked(name: str, argument: Any, items: list[Any], stack: list[Any]) -> None:
    match name:
        case "TUPLE":
            stack.append(tuple(items))
        case "LIST" | "FROZENSET":
            stack.append(items)
        case "DICT":
            stack.append({})
            _set_items(stack[-1], items)
        case "SETITEMS":
            _set_items(stack[-1], items)
        case "APPENDS" | "ADDITEMS":
            _extend(stack[-1], items)
        case "INST":
            stack.append(Made(Name(argument.replace(" ", ".")), tuple(items)))
        case "OBJ":
            stack.append(Made(items[0], tuple(items[1:])))


def _use_stack(name: str, argument: Any, stack: list[Any]) -> None:
    match name:
        case "TUPLE1" | "TUPLE2" | "TUPLE3":
            stack.append(tuple(_pop(stack, _TUPLES[name])))
        case "REDUCE" | "NEWOBJ":
            stack.append(Made(*_pop(stack, 2)))
        case "NEWOBJ_EX":
            stack.append(Made(*_pop(stack, 3)))
        case "EMPTY_LIST" | "EMPTY_SET":
            stack.append([])
        case "EMPTY_DICT":
            stack.append({})
        case "APPEND":
            _extend(stack[-2], [stack.pop()])
        case "SETITEM":
            _set_items(stack[-3], _pop(stack, 2))
        case "BUILD":
            state = stack.pop()
            if isinstance(stack[-1], Made):
                stack[-1].state = state
        case "GLOBAL":
            stack.append(Name(argument.replace(" ", ".")))
        case "STACK_GLOBAL":
            parts = _pop(stack, 2)
            stack.append(Name(".".join(part if isinstance(part, str) else "?" for part in parts)))
        case "EXT1" | "EXT2" | "EXT4":
            stack.append(Name(f"extension {argument}"))
        case "DUP":
            stack.append(stack[-1])
        case "POP":
            stack.pop()
        case "NEXT_BUFFER":
            raise FileError("its arrays were saved apart from it, as out-of-band buffers")


def _pop(stack: list[Any], count: int) -> list[Any]:
    if len(stack) < count:
        raise ValueError("too few operands")
    items, stack[-count:] = stack[-count:], []
    return items


def _extend(target: Any, items: list[Any]) -> None:
    if not isinstance(target, Made | list):
        raise ValueError("not a list")
    (target.items if isinstance(target, Made) else target).extend(items)


def _set_items(target: Any, items: list[Any]) -> None:
    if not isinstance(target, Made | dict):
        raise ValueError("not a dict")
    entries = target.entries if isinstance(target, Made) else target
    for key, value in zip(items[::2], items[1::2], strict=True):
        # Any other key could be slow to hash, or be chosen to collide.
        is_simple = type(key) is str or (type(key) is int and abs(key) < 2**60)
        entries[key if is_simple else Key(key)] = value


@dataclass(eq=False, slots=True)
class Key:
    """A key of a dict that is neither text nor a small whole number."""

    value: Any
