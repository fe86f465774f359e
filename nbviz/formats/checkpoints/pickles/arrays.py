"""numpy's arrays in a pickle, which is how Paddle saves its weights."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from nbviz.formats.checkpoints.checkpoint import Weight
from nbviz.formats.checkpoints.pickles.machine import Made, Name, Span
from nbviz.formats.checkpoints.weights import Decoder, checked_shape, without_values
from nbviz.formats.files.archive import ReadBytes
from nbviz.formats.files.damage import damaged
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.source import Array
from nbviz.tensors.stored import StoredArray

_NUMERIC = re.compile(r"b1|[iu][1248]|f[248]|c(8|16)")
_SMALL_FLOATS = {f"ml_dtypes.{name}" for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")}


class Arrays:
    def __init__(self, read: ReadBytes, decoder: Decoder) -> None:
        self.read = read
        """Of the bytes that hold the pickle."""
        self._decoder = decoder
        self._characters = cache(self._count_characters)

    def build(self, name: str, made: Made) -> Any:
        """The weight or number that this call makes, if it is one of numpy's."""
        match name, made.args, made.state:
            case "numpy.core.multiarray._reconstruct", _, (_, shape, dtype, is_fortran, data):
                return self._array(shape, dtype, data, is_fortran is True)
            case "numpy.core.numeric._frombuffer", (data, dtype, shape, "C" | "F" as order), _:
                return self._array(shape, dtype, data, order == "F")
            case "numpy.core.numeric._frombuffer", (data, dtype, shape, "K", (*axes,)), _:
                return _permuted(self._array(shape, dtype, data, False), axes)
            case "numpy.core.multiarray.scalar", (dtype, data), _:
                scalar = self._array((), dtype, data, False)
                return scalar().item() if isinstance(scalar, StoredArray) else "<a numpy scalar>"
        return None

    def bytes_of(self, data: Any) -> tuple[ReadBytes, int]:
        """How to read them, and how many there are."""
        match data:
            case Made(Name("_codecs.encode"), (str() | Span() as text, "latin1")):
                data = text  # Before protocol 3, bytes were saved as text.
            case Made(Name("__builtin__.bytes" | "builtins.bytes"), ()):
                data = b""
        match data:
            case Span(start, length, False):
                return lambda offset, count: self.read(start + offset, count), length
            case Span(start, length, True):
                decode = _as_bytes(lambda: str(self.read(start, length).data, errors="replace"))
                return self._decoder.reader(decode), self._characters(data)
            case str():
                return self._decoder.reader(_as_bytes(lambda: data)), len(data)
            case bytes():
                return self._decoder.reader(lambda: np.frombuffer(data, np.uint8)), len(data)
        raise damaged("an array has no bytes")

    def _count_characters(self, text: Span) -> int:
        """In UTF-8, a character over 127 has a first byte of 192 or more, and one more byte."""
        doubles = np.count_nonzero(self.read(text.offset, text.length) >= 0xC0)
        return text.length - int(doubles)

    def _array(self, sizes: Any, described: Any, data: Any, is_fortran: bool) -> Weight:
        shape, dtype = checked_shape(sizes), _dtype(described)
        if dtype is None:
            return without_values(
                "its values are not numbers, and are never loaded", "object", shape
            )
        read, length = self.bytes_of(data)
        if math.prod(shape) * dtype.itemsize != length:
            raise damaged("the shape of an array does not match its bytes")
        if is_fortran:
            return StoredArray(read, 0, shape[::-1], dtype).transposed()
        return StoredArray(read, 0, shape, dtype)


def _permuted(array: Weight, axes: list[Any]) -> Weight:
    if not isinstance(array, StoredArray):
        return array
    rank = len(array.shape)
    if any(type(axis) is not int for axis in axes) or sorted(axes) != list(range(rank)):
        raise damaged("an array has an impossible order of axes")
    return array.transposed(tuple(axes))


def _as_bytes(text: Callable[[], str]) -> Callable[[], Array]:
    def decode() -> Array:
        try:
            return np.frombuffer(text().encode("latin-1"), np.uint8)
        except UnicodeEncodeError as error:
            raise damaged("the bytes of an array are garbled") from error

    return decode


def _dtype(described: Any) -> np.dtype[Any] | None:
    match described:
        case Made(Name("numpy.dtype"), (str(code), *_), (_, "<" | ">" | "|" as order, *_)):
            return np.dtype(order + code) if _NUMERIC.fullmatch(code) else None
        case Made(Name("numpy.dtype"), (Name(name), *_)) if name in _SMALL_FLOATS:
            return dtype_named(name.rpartition(".")[2])
    return None
