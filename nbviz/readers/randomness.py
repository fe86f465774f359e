"""Put back the random generators of Python and numpy after a traced call has drawn from them."""

from __future__ import annotations

import gc
import io
import logging
import random
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

MOST_OBJECTS = 500_000
MOST_MEMBERS = 10_000
"""A larger container is a data set or a vocabulary, and is not searched."""

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator, np.random.BitGenerator)
_OUTSIDE = (ModuleType, FrameType, logging.Logger, io.IOBase, threading.Thread, random.SystemRandom)
"""These lead to the whole process, and the last has no state."""


@contextmanager
def random_state_kept(*owners: object) -> Iterator[None]:
    """The global generators, and those that the owners hold, at any depth."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        for generator in _generators(owners):
            if isinstance(generator, random.Random):
                stack.callback(generator.setstate, generator.getstate())
            elif isinstance(generator, np.random.RandomState):
                stack.callback(generator.set_state, generator.get_state(legacy=False))
            else:
                bits = getattr(generator, "bit_generator", generator)
                stack.callback(setattr, bits, "state", bits.state)
        yield


def _generators(owners: tuple[object, ...]) -> Iterator[Any]:
    """Nearest first. The collector's view of objects runs none of their code."""
    pending = deque(owners)
    seen: set[int] = set()
    while pending and len(seen) < MOST_OBJECTS:
        value = pending.popleft()
        if id(value) in seen or issubclass(type(value), _OUTSIDE):
            continue
        seen.add(id(value))
        if issubclass(type(value), _GENERATORS):
            yield value
        elif len(members := _members(value)) <= MOST_MEMBERS:
            pending.extend(filter(gc.is_tracked, members))


def _members(value: Any) -> list[Any]:
    if type(value) is FunctionType:
        named = map(value.__globals__.get, value.__code__.co_names)
        return [value.__closure__, value.__defaults__, *named]
    if issubclass(type(value), type):
        return [
            member
            for base in value.__mro__
            for name, member in vars(base).items()
            if name == "forward" or issubclass(type(member), _GENERATORS)
        ]
    return gc.get_referents(value)
