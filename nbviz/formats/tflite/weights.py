"""Stored tensors as `Var`s whose arrays are read on demand."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.tflite import quantization, sparse
from nbviz.formats.tflite.records import Affine, Blockwise, Span, Subgraph, Tensor
from nbviz.ir import Storage, Var
from nbviz.ir.var import element_bits
from nbviz.tensors import StoredArray
from nbviz.tensors.dtypes import dtype_named

Read = Callable[[], NDArray[Any]]

_MISFIT = "the stored data does not fit the shape and type"


class Weights:
    def __init__(self, file: StoredFile) -> None:
        self._file = file
        self._sibling = cache(file.sibling)

    def var(self, name: str, tensor: Tensor, graph: Subgraph) -> Var:
        var = Var(name, tensor.shape, tensor.dtype, role="constant", origin=tensor)
        try:
            var.storage = _storage(tensor, graph)
            var.stored = read = self._reader(tensor)
        except FileError as error:
            var.absent = str(error)
            return var
        if tensor.quantization is not None:
            var.dequantized = real = Var(name, var.shape, "float32", role="constant")
            if isinstance(tensor.quantization, str):
                real.absent = f"it is quantised by {tensor.quantization}"
            else:
                real.stored = partial(self._real, read, tensor, graph)
        return var

    def _reader(self, tensor: Tensor) -> Read:
        span, shape = tensor.data, tensor.shape
        if not isinstance(span, Span):
            raise FileError(span or "it has no data")
        file = self._file if span.file_name is None else self._sibling(span.file_name)
        if span.offset + span.length > file.size:
            raise FileError(f"{file.name} is too short: truncated, or from another model")
        if 0 in shape:
            raise FileError(_MISFIT)
        if tensor.dtype == "string":
            return partial(_strings, file, span, shape)
        if (bits := element_bits(tensor.dtype)) is None:
            raise FileError("its element type is unknown")
        dtype = dtype_named(str(tensor.dtype))
        count = math.prod(shape) if tensor.sparsity is None else sparse.entries(tensor.sparsity)
        if not 0 <= count * bits <= 8 * span.length:
            raise FileError(_MISFIT)
        listed = shape if tensor.sparsity is None else (count,)
        read: Read = StoredArray(file.read, span.offset, listed, dtype)
        if bits < 8:
            read = partial(_unpacked, file, span, listed, dtype, bits)
        return read if tensor.sparsity is None else sparse.reader(read, tensor.sparsity, shape)

    def _real(self, read: Read, tensor: Tensor, graph: Subgraph) -> NDArray[Any]:
        scheme = tensor.quantization
        if isinstance(scheme, Affine):
            return quantization.dequantize(read(), scheme)
        assert isinstance(scheme, Blockwise)
        tables = [self._reader(table)() for table in _tables(scheme, graph)]
        return quantization.dequantize_blocks(read(), scheme.block_shape, *tables)


def _tables(scheme: Blockwise, graph: Subgraph) -> list[Tensor]:
    indices = [scheme.scales] + [scheme.zero_points] * (scheme.zero_points != -1)
    if not all(0 <= index < len(graph.tensors) for index in indices):
        raise FileError("its scales are missing")
    return [graph.tensors[index] for index in indices]


def _storage(tensor: Tensor, graph: Subgraph) -> Storage | None:
    """Its form outlives `values=False`, so it names no scale."""
    scheme, sparsity = tensor.quantization, tensor.sparsity
    if not isinstance(tensor.data, Span) or (scheme is None and sparsity is None):
        return None
    forms, nbytes = [], tensor.data.length
    if sparsity is not None:
        forms.append("block-sparse" if sparsity.block_map else "sparse")
        nbytes += sparse.index_bytes(sparsity)
    if isinstance(scheme, Affine):
        forms.append(f"quantised per {'channel' if scheme.scale.size > 1 else 'tensor'}")
        nbytes += scheme.scale.nbytes + scheme.zero_point.nbytes
    elif isinstance(scheme, Blockwise):
        forms.append(f"quantised in blocks of {'×'.join(map(str, scheme.block_shape))}")
        spans = (table.data for table in _tables(scheme, graph))
        nbytes += sum(span.length for span in spans if isinstance(span, Span))
    elif scheme is not None:
        forms.append(f"quantised by {scheme}")
    return Storage(", ".join(forms), nbytes, sparsity and max(sparse.entries(sparsity), 0))


def _unpacked(
    file: StoredFile, span: Span, shape: tuple[int, ...], dtype: np.dtype[Any], bits: int
) -> NDArray[Any]:
    """The first element of a byte is in its lowest bits."""
    packed = file.read(span.offset, span.length)
    codes = (packed[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)) & np.uint8(2**bits - 1)
    unpacked: NDArray[Any] = codes.ravel()[: math.prod(shape)].reshape(shape)
    return unpacked.view(dtype)


def _strings(file: StoredFile, span: Span, shape: tuple[int, ...]) -> NDArray[Any]:
    """A count, the offset of each string and of the end, and then their bytes."""
    data, count = file.read(span.offset, span.length).tobytes(), math.prod(shape)
    if 4 * (count + 2) > len(data):
        raise FileError(_MISFIT)
    stated, *bounds = np.frombuffer(data, "<i4", count + 2).tolist()
    if stated != count or bounds != sorted(bounds) or not 0 <= bounds[0] <= bounds[-1] <= len(data):
        raise FileError(_MISFIT)
    texts = [data[start:end].decode(errors="replace") for start, end in pairwise(bounds)]
    return np.array(texts, object).reshape(shape)
