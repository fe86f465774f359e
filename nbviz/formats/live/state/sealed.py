"""Objects whose state is not a set of references: generators of numbers, arrays and caches."""

from __future__ import annotations

import array
import ast
import copy
import functools
import gc
import itertools
import random
from collections.abc import Callable
from typing import Any

import numpy as np

Undo = Callable[[], object]

MEMOIZED = type(functools.cache(len))


def note_global_generators() -> list[Undo]:
    return [_note_python_generator(random), _note_legacy_generator(np.random)]


def _note_python_generator(generator: Any) -> Undo:
    return functools.partial(generator.setstate, generator.getstate())


def _note_legacy_generator(generator: Any) -> Undo:
    return functools.partial(generator.set_state, generator.get_state(legacy=False))


def _note_bits(generator: Any) -> Undo:
    bits = getattr(generator, "bit_generator", generator)
    return functools.partial(setattr, bits, "state", bits.state)


def _note_bytes(buffer: Any) -> Undo:
    return functools.partial(buffer.__setitem__, slice(None), buffer[:])


def _note_position(iterator: Any) -> Undo:
    position = iterator.__reduce__()[2:]
    return lambda: position and iterator.__setstate__(*position)


def _note_memo(function: Any) -> Undo:
    """A bounded cache also keeps an order of use, which can only be emptied."""
    info = function.cache_info()
    if info.maxsize is not None:
        return function.cache_clear if info.currsize == 0 else lambda: None
    own = vars(function)
    memo = next(d for d in gc.get_referents(function) if type(d) is dict and d is not own)
    known = set(memo)
    return lambda: [memo.pop(key) for key in memo.keys() - known]


def note_array(values: np.ndarray[Any, Any]) -> Undo:
    """Nothing tells when numpy writes, so the elements are copied now."""
    if values.dtype.hasobject:
        return functools.partial(np.copyto, values, values.copy())
    saved = values.tobytes()

    def undo() -> None:
        if values.tobytes() != saved:  # Writing would change a mapped file's date.
            values[...] = np.frombuffer(saved, values.dtype).reshape(values.shape)

    return undo


SEALED: dict[type, Callable[[Any], Undo]] = {
    random.SystemRandom: lambda generator: lambda: None,
    random.Random: _note_python_generator,
    np.random.RandomState: _note_legacy_generator,
    np.random.Generator: _note_bits,
    np.random.BitGenerator: _note_bits,
    bytearray: _note_bytes,
    array.array: _note_bytes,
    type(iter([])): _note_position,
    type(iter(())): _note_position,
    MEMOIZED: _note_memo,
}
"""For each class, what notes an object's state and returns the call that brings it back."""


def _duplicate_count(counter: Any) -> Any:
    """Only its text tells where it is. One that counts in other numbers goes on."""
    try:
        return itertools.count(*ast.literal_eval(repr(counter).removeprefix("count")[:-1] + ",)"))
    except ValueError:
        return counter


COUNTERS: dict[type, Callable[[Any], Any]] = {
    itertools.count: _duplicate_count,
    type(iter(range(0))): copy.copy,
}
"""These cannot be turned back, so the call is given a duplicate."""
