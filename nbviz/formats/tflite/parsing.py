"""Read the flatbuffer with the classes that are generated from TFLite's schema."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table
from numpy.typing import NDArray

from nbviz.errors import NbvizError
from nbviz.formats.files.damage import damaged
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.tflite import options
from nbviz.formats.tflite.generated import generated, names_of, read_as
from nbviz.formats.tflite.records import (
    Affine,
    Blockwise,
    Level,
    Model,
    Operator,
    Signature,
    Span,
    Sparsity,
    Subgraph,
    Tensor,
)

MAX_RANK = 32
_LARGEST_FLATBUFFER = 2**31
_LARGEST_GRAPH = 2**28
"""A larger file than a flatbuffer can be has its weights after its graph."""
_MOST_REUSE = 16
"""Tables may point to the same bytes, and so make a small file endless."""
_TABLE_BYTES = 64
_INDEX_VECTORS = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}
_CHILDREN = {
    "Buffers": (4, "Buffer"),
    "DimMetadata": (2, "DimensionMetadata"),
    "Inputs": (0, "TensorMap"),
    "OperatorCodes": (1, "OperatorCode"),
    "Operators": (3, "Operator"),
    "Quantization": (4, "QuantizationParameters"),
    "SignatureDefs": (7, "SignatureDef"),
    "Sparsity": (6, "SparsityParameters"),
    "Subgraphs": (2, "SubGraph"),
    "Tensors": (0, "Tensor"),
}
"""The fields that hold tables: the number of each, and its class."""
_BLOCKWISE = 2
_INT32, _UINT32, _UINT64 = (
    number_types.Int32Flags,
    number_types.Uint32Flags,
    number_types.Uint64Flags,
)


def parse(file: StoredFile) -> Model:
    data = file.read(0, file.size if file.size < _LARGEST_FLATBUFFER else _LARGEST_GRAPH)
    try:
        return _Parser(file, data).model()
    except (struct.error, TypeError, ValueError) as error:  # An offset leads out of the file.
        raise NbvizError("it is truncated or damaged") from error


class _Parser:
    def __init__(self, file: StoredFile, data: NDArray[np.uint8]) -> None:
        self._file = file
        self._start = data.ctypes.data
        self._budget = _MOST_REUSE * data.size
        self._root = root = generated("Model").GetRootAs(data.data)
        self._spans = [self._span(each) for each in self._tables(root, "Buffers")]
        self._codes = [self._code(each) for each in self._tables(root, "OperatorCodes")]
        self._external = self._external_spans(root._tab)

    def model(self) -> Model:
        subgraphs = [self._subgraph(each) for each in self._tables(self._root, "Subgraphs")]
        if not subgraphs:
            raise damaged("it has no subgraph")
        signatures = {}
        for each in self._tables(self._root, "SignatureDefs"):
            count = len(
                subgraphs[_within(each.SubgraphIndex(), len(subgraphs), "subgraph")].tensors
            )
            inputs = {
                self._text(entry.Name()): _within(entry.TensorIndex(), count, "tensor")
                for entry in self._tables(each, "Inputs")
            }
            key = self._text(each.SignatureKey())
            signatures[each.SubgraphIndex()] = Signature(key, each.SubgraphIndex(), inputs)
        first = signatures.pop(0, Signature(None, 0, {}))
        return Model(self._file, subgraphs, [first, *signatures.values()])

    def _span(self, buffer: Any) -> Span | None:
        if buffer.DataLength():
            return Span(buffer.DataAsNumpy().ctypes.data - self._start, buffer.DataLength())
        return Span(buffer.Offset(), buffer.Size()) if buffer.Offset() > 1 else None

    def _code(self, code: Any) -> tuple[str, bool]:
        # The number outgrew its first field, and a file may set either.
        number = max(code.DeprecatedBuiltinCode(), _number(code._tab, 3, _INT32))
        if number == generated("BuiltinOperator").CUSTOM:
            return self._text(code.CustomCode()) or "CUSTOM", True
        return names_of("BuiltinOperator").get(number, f"BUILTIN_{number}"), False

    def _external_spans(self, root: Table) -> dict[int, Span | str]:
        """These tables are newer than the generated classes."""
        names = [self._string(group, 0) for group in self._raw_tables(root, 8)]
        spans: dict[int, Span | str] = {}
        for each in self._raw_tables(root, 9):
            name = names[_within(_number(each, 1, _UINT32), len(names), "external file")]
            span = Span(_number(each, 2, _UINT64), _number(each, 3, _UINT64), name)
            is_plain = self._string(each, 4) in ("", "unpacked")
            spans[_number(each, 0, _UINT32)] = span if is_plain else "it is packed for a delegate"
        return spans

    def _subgraph(self, graph: Any) -> Subgraph:
        tensors = [self._tensor(*each) for each in enumerate(self._tables(graph, "Tensors"))]

        def indices(table: Any, field: str, least: int = 0) -> list[int]:
            found = self._vector(table, field).tolist()
            return [_within(index, len(tensors), "tensor", least) for index in found]

        operators = []
        for each in self._tables(graph, "Operators"):
            name, is_custom = self._codes[_within(each.OpcodeIndex(), len(self._codes), "op type")]
            read = options.custom_options if is_custom else options.builtin_options
            attrs = read(each, self._spend)
            inputs, outputs = indices(each, "Inputs", -1), indices(each, "Outputs", -1)
            operators.append(Operator(name, inputs, outputs, attrs, is_custom))
        inputs, outputs = indices(graph, "Inputs"), indices(graph, "Outputs")
        return Subgraph(self._text(graph.Name()), tensors, inputs, outputs, operators)

    def _tensor(self, index: int, tensor: Any) -> Tensor:
        name = self._text(tensor.Name()) or f"tensor_{index}"
        shape = tuple(self._vector(tensor, "Shape").tolist())
        signature = self._vector(tensor, "ShapeSignature").tolist()
        if len(shape) > MAX_RANK:
            raise damaged(f"a tensor has {len(shape)} axes")
        sizes = signature if len(signature) == len(shape) else shape
        declared = tuple(None if size < 0 else size for size in sizes)
        data: Span | str | None
        if external := _number(tensor._tab, 10, _UINT32):
            data = self._external.get(external, "its external buffer is not listed")
        elif buffer := tensor.Buffer():
            data = self._spans[_within(buffer, len(self._spans), "buffer")]
        else:
            data = None
        if data is not None and min(shape, default=0) < 0:
            raise damaged(f"the tensor {name!r} has a negative dimension")
        dtype = options.DTYPES.get(tensor.Type())
        quantization = self._quantization(_child(tensor._tab, "Quantization"))
        sparsity = self._sparsity(_child(tensor._tab, "Sparsity"))
        return Tensor(
            index, name, dtype, shape, declared, tensor.IsVariable(), data, quantization, sparsity
        )

    def _quantization(self, table: Any) -> Affine | Blockwise | str | None:
        if table is None:
            return None
        if table.DetailsType() == _BLOCKWISE and (details := table.Details()):
            scales, zero_points, size = (_number(details, field, _INT32) for field in range(3))
            at = details.Offset(_slot(3))
            block = details.GetVectorAsNumpy(_INT32, at)[:MAX_RANK].tolist() if at else []
            return Blockwise(scales, zero_points, tuple(block or [size]))
        if table.DetailsType():
            return "a custom or multi-axis scheme"
        if not table.ScaleLength():
            return None
        scale, zero_point = self._vector(table, "Scale"), self._vector(table, "ZeroPoint")
        return Affine(scale, zero_point, table.QuantizedDimension())

    def _sparsity(self, table: Any) -> Sparsity | None:
        if table is None:
            return None

        def index_vector(kind: int, union: Table | None) -> NDArray[Any] | None:
            if kind not in _INDEX_VECTORS or union is None:
                return None
            return self._vector(read_as(_INDEX_VECTORS[kind], union), "Values")

        levels = [
            Level(each.DenseSize(), None, None)
            if each.Format() == generated("DimensionType").DENSE
            else Level(
                0,
                index_vector(each.ArraySegmentsType(), each.ArraySegments()),
                index_vector(each.ArrayIndicesType(), each.ArrayIndices()),
            )
            for each in self._tables(table, "DimMetadata")
        ]
        order, block_map = self._vector(table, "TraversalOrder"), self._vector(table, "BlockMap")
        return Sparsity(order.tolist(), block_map.tolist(), levels)

    def _tables(self, table: Any, field: str) -> Iterator[Any]:
        number, name = _CHILDREN[field]
        return (read_as(name, each) for each in self._raw_tables(table._tab, number))

    def _raw_tables(self, table: Table, field: int) -> list[Table]:
        at = table.Offset(_slot(field))
        count, start = (table.VectorLen(at), table.Vector(at)) if at else (0, 0)
        self._spend(count * _TABLE_BYTES)
        return [Table(table.Bytes, table.Indirect(start + 4 * each)) for each in range(count)]

    def _string(self, table: Table, field: int) -> str:
        at = table.Offset(_slot(field))
        return self._text(table.String(table.Pos + at) if at else None)

    def _vector(self, table: Any, field: str) -> NDArray[Any]:
        """A copy, so that the file's bytes can be freed."""
        found = getattr(table, f"{field}AsNumpy")()
        vector = found if isinstance(found, np.ndarray) else np.empty(0, np.int32)
        self._spend(vector.nbytes)
        return vector.copy()

    def _text(self, raw: bytes | None) -> str:
        self._spend(len(raw or b""))
        return (raw or b"").decode(errors="replace")

    def _spend(self, nbytes: int) -> None:
        self._budget -= nbytes
        if self._budget < 0:
            raise NbvizError("it is truncated or damaged: it lists more than it can hold")


def _child(table: Table, field: str) -> Any:
    number, name = _CHILDREN[field]
    at = table.Offset(_slot(number))
    return read_as(name, Table(table.Bytes, table.Indirect(table.Pos + at))) if at else None


def _slot(field: int) -> int:
    return 4 + 2 * field


def _number(table: Table, field: int, flags: Any) -> int:
    return int(table.GetSlot(_slot(field), 0, flags))


def _within(index: int, count: int, noun: str, least: int = 0) -> int:
    if not least <= index < count:
        raise damaged(f"it refers to {noun} {index}, of {count}")
    return index
