"""From what a pickle would build to dicts and lists of weights and plain values."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

from nbviz.formats.checkpoints.checkpoint import Module, Weight
from nbviz.formats.checkpoints.pickles.arrays import Arrays
from nbviz.formats.checkpoints.pickles.machine import Key, Made, Name, Reference, Span
from nbviz.formats.checkpoints.pickles.tensors import Tensors
from nbviz.formats.files.damage import TOO_DEEP
from nbviz.formats.files.unchanged import FileError

MOST_NESTING = 100
MOST_ITEMS = 3_000_000
"""A thing counts again for each place that holds it, and by the memory that it takes."""
LONGEST_TEXT = 2000
_ITEMS_PER_CONTAINER = 10
_LETTERS_PER_ITEM = 16
_WRAPPERS = {
    *("builtins.set", "builtins.frozenset", "builtins.list", "torch.Size", "collections.deque"),
    *("torch.nn.parameter.Parameter", "torch.jit._pickle.restore_type_tag"),
    *(f"torch.jit._pickle.build_{kind}list" for kind in ("int", "tensor", "double", "bool")),
    *(f"torch._utils._rebuild_parameter{end}" for end in ("", "_with_state")),
    *(f"torch._utils._rebuild_device_tensor_from_{what}" for what in ("numpy", "cpu_tensor")),
}
"""These make little more than their first argument."""
_MAPPINGS = ("collections.OrderedDict", "collections.defaultdict", "builtins.dict")
_EVERYDAY = (
    *("torch.nn.", "__torch__.", "torch.device", "torch._utils._rebuild_", "collections."),
    *("argparse.Namespace", "numpy.dtype", "_codecs.encode"),
)
"""Stand-ins that are not worth a note."""
_REGISTRIES = ("_parameters", "_buffers", "_modules")
_BRIEF = reprlib.Repr()
_BRIEF.maxlevel, _BRIEF.maxstring, _BRIEF.maxother = 2, 200, 60


class _Seen(NamedTuple):
    node: Any
    """Held, so that nothing else gets its id."""
    result: Any
    items: int
    weights: int
    height: int


class Rebuilder:
    def __init__(self, arrays: Arrays, tensors: Callable[[Callable[[Any], Any]], Tensors]) -> None:
        self.unknown: dict[str, None] = {}
        """The classes and functions that were left as stand-ins."""
        self.weights = 0
        self._arrays, self._tensors = arrays, tensors(self.value)
        self._seen: dict[int, _Seen] = {}
        self._items = self._depth = self._deepest = 0

    def value(self, node: Any) -> Any:
        """A thing that is held twice is built once, so no repetition can make this slow."""
        if isinstance(node, str | float | int | bytes | Span | Name | None):
            plain = self._plain(node)
            self._count(1 + len(plain) // _LETTERS_PER_ITEM if isinstance(plain, str) else 1, 0)
            return plain
        if seen := self._seen.get(id(node)):
            if isinstance(node, Made) and _is_object(node) and not isinstance(seen.result, Weight):
                return f"<the same {name_of(node)}>"  # Objects often point at each other.
            self._count(seen.items, seen.weights, seen.height)
            return seen.result
        items, weights, deepest = self._items, self.weights, self._deepest
        self._seen[id(node)] = _Seen(node, "<itself>", 1, 0, 0)
        self._depth = self._deepest = self._depth + 1
        self._count(_ITEMS_PER_CONTAINER, 0)
        result = self._build(node)
        self._depth -= 1
        if isinstance(result, Weight):
            self.weights = weights + 1
        counts = self._items - items, self.weights - weights, self._deepest - self._depth
        self._seen[id(node)] = _Seen(node, result, *counts)
        self._deepest = max(deepest, self._deepest)
        return result

    def _count(self, items: int, weights: int, height: int = 0) -> None:
        self._items += items
        self.weights += weights
        self._deepest = max(self._deepest, self._depth + height)
        if self._deepest > MOST_NESTING:
            raise FileError(TOO_DEEP)
        if self._items > MOST_ITEMS:
            raise FileError("its pickle holds or repeats more items than any model has")

    def _plain(self, node: Any) -> Any:
        match node:
            case Name():
                return node.text[:LONGEST_TEXT]
            case Span(is_text=True):
                text = self._arrays.read(node.offset, min(node.length, LONGEST_TEXT)).tobytes()
                return text.decode(errors="ignore") + "…" * (node.length > LONGEST_TEXT)
            case Span() | bytes():
                return f"<{node.length if isinstance(node, Span) else len(node):,} bytes>"
            case str():  # Half a character would be refused by every writer of JSON.
                return node[:LONGEST_TEXT].encode(errors="replace").decode()
            case int() if node.bit_length() > 256:
                return f"<a number of {node.bit_length():,} bits>"
        return node

    def _build(self, node: Any) -> Any:
        match node:
            case dict():
                return self._entries(node)
            case list() | tuple():
                return [self.value(item) for item in node]
            case Reference(Made() as tensor):
                return self.value(tensor)
            case Reference():
                return self._tensors.whole_storage(node) or "<a reference>"
        name = name_of(node)
        known = self._tensors.build(name, node) or self._arrays.build(name, node)
        return self._object(name, node) if known is None else known

    def _entries(self, entries: dict[Any, Any]) -> dict[Any, Any]:
        built: dict[Any, Any] = {}
        for key, held in entries.items():
            shown = self.value(key.value if isinstance(key, Key) else key)
            if isinstance(key, Key) and not isinstance(shown, str):
                shown = _BRIEF.repr(shown)
            built[f"{shown} #{len(built)}" if shown in built else shown] = self.value(held)
        return built

    def _object(self, name: str, made: Made) -> Any:
        match name, made.args:
            case _, (first, *_) if name in _WRAPPERS and not made.items:
                return self.value(first)
            case "torch.nn.parameter.Parameter" | "torch.autograd.variable.Variable", _ if (
                isinstance(made.state, tuple) and made.state
            ):
                return self.value(made.state[0])  # As before PyTorch 0.4.
            case "torch._tensor._rebuild_from_type_v2" | "torch._tensor._rebuild_from_type", (
                maker,
                _,
                args,
                state,
            ):
                # A subclass that wraps other tensors keeps them in its state.
                tensor = self.value(Made(maker, args))
                return tensor if isinstance(tensor, Weight) else self.value(state)
            case ("builtins.tuple", ((str(), Made() as array),)) | (
                "builtins.eval",
                ("data", {"data": array}),
            ):
                return self.value(array)  # Paddle saves its tensors so.
            case _, ([*pairs],) if name in _MAPPINGS and not made.entries:
                self._count(len(pairs), 0)
                sound = [
                    pair for pair in pairs if isinstance(pair, list | tuple) and len(pair) == 2
                ]
                return self._entries({Key(key): held for key, held in sound})  # As Python 2 did.
        if name in _MAPPINGS:
            return self._entries(made.entries)
        if not name.startswith(_EVERYDAY):
            self.unknown[name[:100]] = None
        if made.entries or made.items:
            return self.value(made.entries or made.items)
        state = made.state
        if isinstance(state, dict) and ("_modules" in state or name.startswith("__torch__.")):
            return self._module(name, state)
        if isinstance(state, dict) and state:
            return self.value(state)
        before = self.weights
        parts = self.value(made.args if state is None else state)
        if self.weights > before:
            return parts
        shown = parts if isinstance(parts, list) else [parts]
        return f"{name[:200]}({', '.join(map(_BRIEF.repr, shown[:8]))})"

    def _module(self, name: str, state: dict[Any, Any]) -> Module:
        module = Module(name.rpartition(".")[2][:200])
        for key, held in state.items():
            before, value = self.weights, self.value(held)
            if key in _REGISTRIES and isinstance(value, dict):
                members = {str(k): v for k, v in value.items() if isinstance(v, dict | Weight)}
                module.update(members)
                if key == "_parameters":
                    module.parameters = set(members)
            elif isinstance(key, str) and self.weights > before:
                module[self._plain(key)] = value
            elif isinstance(key, str) and not key.startswith("_") and key != "training":
                module.settings[self._plain(key)] = value
        return module


def name_of(made: Made) -> str:
    """The class or function, by its name of today."""
    match made.maker, made.args:
        case Name("copyreg._reconstructor" | "copy_reg._reconstructor"), (Name(text), *_):
            return text
        case (Name(text), _) | (Reference(("module", Name(text), *_)), _):
            return text[:500].replace("__builtin__.", "builtins.").replace("._core.", ".core.")
    return "an object"


def _is_object(made: Made) -> bool:
    return made.state is not None and name_of(made) not in _MAPPINGS
