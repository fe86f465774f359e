"""GGUF, whole or split. The `gguf` package dequantises the blocks that are asked for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import gguf
import numpy as np

from nbviz.formats.checkpoints.checkpoint import Checkpoint, Weight
from nbviz.formats.checkpoints.gguf_header import Entry, Header, read_header
from nbviz.formats.checkpoints.weights import without_values
from nbviz.formats.files.damage import damaged, refusal_of
from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.source import Array
from nbviz.tensors.stored import Packing, StoredArray

_PLAIN = {
    "BF16": "bfloat16",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
}
_TYPES = {int(kind): kind for kind in gguf.GGML_QUANT_SIZES}
_FLOAT = np.dtype(np.float32)


def read_gguf(file: StoredFile) -> Checkpoint:
    """This file alone."""
    if not file.head.startswith(b"GGUF"):
        raise FileError(refusal_of(file.head) or "it is not GGUF")
    with file.open() as stream:
        header = read_header(stream, file.size)
    weights = {entry.name: _weight(file, header, entry) for entry in header.entries}
    if len(weights) < len(header.entries):
        raise damaged("two of its tensors have one name")
    stored = [weight for weight in weights.values() if isinstance(weight, StoredArray)]
    if sum(weight.nbytes for weight in stored) > file.size:
        raise damaged("its tensors overlap")
    name = header.metadata.get(gguf.Keys.General.NAME)
    return Checkpoint(
        f"GGUF v{header.version}",
        weights,
        {"metadata": header.metadata},
        is_ordered=False,
        name=name if isinstance(name, str) else "",
    )


def _weight(file: StoredFile, header: Header, entry: Entry) -> Weight:
    name, shape, start = entry.name, entry.shape, header.body + entry.offset
    if entry.type not in _TYPES:
        reason = "its type is unknown to this release of gguf; try: pip install -U gguf"
        return without_values(reason, f"type {entry.type}", shape)
    kind = _TYPES[entry.type]
    block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    if (shape or (1,))[-1] % block:
        raise damaged(f"the rows of {name!r} are no whole blocks of {kind.name}")
    nbytes = math.prod(shape) // block * block_bytes
    if start + nbytes > file.size:
        raise FileError(f"it is truncated at {name!r}")
    is_native = header.byte_order == "<"
    if kind.name in _PLAIN and (is_native or kind.name != "BF16"):
        dtype = dtype_named(_PLAIN[kind.name])
        return StoredArray(file.read, start, shape, dtype if is_native else dtype.newbyteorder(">"))
    if not is_native:
        return without_values("big-endian blocks are not read", kind.name, shape, nbytes)
    if not _can_dequantise(kind):
        return without_values("the gguf package cannot dequantise it", kind.name, shape, nbytes)
    packing = Packing(
        kind.name, f"{kind.name}, {8 * block_bytes / block:.4g} bits per weight", nbytes
    )
    return StoredArray(_Blocks(file, start, kind).read, 0, shape, _FLOAT, packing=packing)


@cache
def _can_dequantise(kind: gguf.GGMLQuantizationType) -> bool:
    try:
        gguf.dequantize(np.zeros(gguf.GGML_QUANT_SIZES[kind][1], np.uint8), kind)
    except NotImplementedError:
        return False
    return True


@dataclass(frozen=True)
class _Blocks:
    """A quantised tensor, read as if it were stored as float32."""

    file: StoredFile
    start: int
    kind: gguf.GGMLQuantizationType

    def read(self, offset: int, length: int) -> Array:
        block, block_bytes = gguf.GGML_QUANT_SIZES[self.kind]
        first, skipped = divmod(offset, block * _FLOAT.itemsize)
        count = -(-(skipped + length) // (block * _FLOAT.itemsize))
        blocks = self.file.read(self.start + first * block_bytes, count * block_bytes)
        with np.errstate(all="ignore"):
            values: Array = gguf.dequantize(blocks, self.kind)
        return values.view(np.uint8)[skipped : skipped + length]
