"""Parse a model without its weights, leaving a pointer to each where it lies."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto

from nbviz.errors import NbvizError
from nbviz.formats.files.damage import TOO_DEEP
from nbviz.formats.files.stored import StoredFile

SMALL_BYTES = 1024
"""Smaller tensors stay in the skeleton. Shapes, axes and the like are among them."""

_POINTER_KEY = "nbviz"
_VARINT, _DELIMITED = 0, 2
_DEEPEST = 200
"""More than protobuf parses, and less than Python's stack holds."""
_LONGEST_VARINT = 10
_FIXED_SIZES = {1: 8, 5: 4}
_TENSOR_FIELDS = TensorProto.DESCRIPTOR.fields_by_name
_DATA_FIELDS = {
    _TENSOR_FIELDS[f"{kind}_data"].number
    for kind in ("raw", "float", "int32", "string", "int64", "double", "uint64")
}


class Span(NamedTuple):
    """Where a tensor's raw bytes lie."""

    file: StoredFile
    offset: int
    length: int

    def read(self) -> NDArray[np.uint8]:
        return self.file.read(self.offset, self.length)


Place = Span | Callable[[], TensorProto]
"""Raw bytes, or a way to get the whole message."""


@dataclass
class Skeleton:
    model: ModelProto = field(default_factory=ModelProto)
    file: StoredFile | None = None
    places: list[Place] = field(default_factory=list)

    def pointer_to(self, place: Place) -> TensorProto:
        """The fields that, merged into a tensor, say that its data is at `place`."""
        pointer = TensorProto(data_location=TensorProto.EXTERNAL)
        pointer.external_data.add(key=_POINTER_KEY, value=str(len(self.places)))
        self.places.append(place)
        return pointer

    def place_of(self, tensor: TensorProto) -> Place | None:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        return self.places[int(entries[_POINTER_KEY])] if _POINTER_KEY in entries else None


def from_file(file: StoredFile) -> Skeleton:
    skeleton = Skeleton(file=file)
    with file.open() as stream:
        stripped = _Stripper(skeleton, file, stream).message(ModelProto.DESCRIPTOR, file.size)
    skeleton.model.ParseFromString(stripped)
    return skeleton


def from_model(model: ModelProto) -> Skeleton:
    skeleton = Skeleton(ModelProto(**_fields_except(model, "graph", "training_info")))
    graph = skeleton.model.graph
    graph.CopyFrom(type(graph)(**_fields_except(model.graph, "initializer")))
    for tensor in model.graph.initializer:
        if math.prod(tensor.dims) * 8 <= SMALL_BYTES or tensor.data_location == tensor.EXTERNAL:
            graph.initializer.add().CopyFrom(tensor)
        else:
            stub = graph.initializer.add(
                name=tensor.name, dims=tensor.dims, data_type=tensor.data_type
            )
            stub.MergeFrom(skeleton.pointer_to(partial(lambda whole: whole, tensor)))
    return skeleton


def _fields_except(message: Any, *names: str) -> dict[str, Any]:
    return {key.name: value for key, value in message.ListFields() if key.name not in names}


@dataclass
class _Stripper:
    """Copies protobuf's wire format, and seeks past the data of each large tensor."""

    skeleton: Skeleton
    file: StoredFile
    stream: BinaryIO

    def message(self, descriptor: Any, end: int, depth: int = 0) -> bytes:
        if depth > _DEEPEST:
            raise NbvizError(TOO_DEEP)
        if descriptor is TensorProto.DESCRIPTOR:
            return self.tensor(end)
        parts = []
        copied = self.stream.tell()
        for number, start, payload, stop in self.fields(end):
            if stop - payload <= SMALL_BYTES:
                continue
            inner = getattr(descriptor.fields_by_number.get(number), "message_type", None)
            if inner is not None:
                parts.append(self.copy(copied, start))
                self.stream.seek(payload)
                body = self.message(inner, stop, depth + 1)
                parts += [_varint(number << 3 | _DELIMITED), _varint(len(body)), body]
                copied = stop
        return b"".join([*parts, self.copy(copied, end)])

    def tensor(self, end: int) -> bytes:
        begin = self.stream.tell()
        place: Place | None = None
        parts = []
        for number, start, payload, stop in self.fields(end):
            if number == TensorProto.RAW_DATA_FIELD_NUMBER:
                place = Span(self.file, payload, stop - payload)
            elif number in _DATA_FIELDS:
                place = place or partial(_parse_tensor, Span(self.file, begin, end - begin))
            else:
                parts.append(self.copy(start, stop))
        if place is not None:
            parts.append(self.skeleton.pointer_to(place).SerializeToString())
        return b"".join(parts)

    def fields(self, end: int) -> Iterator[tuple[int, int, int, int]]:
        """The number of each field, and where its tag starts, its payload starts, and it stops."""
        start = self.stream.tell()
        while start < end:
            head = self.stream.read(2 * _LONGEST_VARINT)
            tag, size = _first_varint(head)
            payload = start + size
            if tag & 7 == _DELIMITED:
                length, size = _first_varint(head[size:])
                payload += size
                stop = payload + length
            elif tag & 7 == _VARINT:
                stop = payload + _first_varint(head[size:])[1]
            elif tag & 7 in _FIXED_SIZES:
                stop = payload + _FIXED_SIZES[tag & 7]
            else:
                raise DecodeError("unknown wire type")
            if stop > end or tag < 8:
                raise DecodeError("a field has no number or runs past its message")
            yield tag >> 3, start, payload, stop
            start = self.stream.seek(stop)

    def copy(self, start: int, stop: int) -> bytes:
        self.stream.seek(start)
        return self.stream.read(stop - start)


def _parse_tensor(span: Span) -> TensorProto:
    return TensorProto.FromString(span.read().tobytes())


def _first_varint(data: bytes) -> tuple[int, int]:
    """Its value, and how many bytes it takes."""
    if data and data[0] < 0x80:
        return data[0], 1
    value = 0
    for at, byte in enumerate(data[:_LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * at
        if byte < 0x80:
            return value, at + 1
    raise DecodeError("unfinished number")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
