"""What `paddle.load` does to a pickle after reading it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nbviz.formats.checkpoints.checkpoint import walk
from nbviz.formats.checkpoints.weights import Decoder, checked_shape
from nbviz.formats.files.damage import damaged
from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.stored import StoredArray

_NAMES = "StructuredToParameterName@@"
_SLICED = "UnpackBigParamInfor@@"


def is_paddles(content: Any, filename: str) -> bool:
    is_marked = isinstance(content, dict) and _NAMES in content
    return is_marked or filename.lower().endswith((".pdparams", ".pdopt"))


def as_paddle_loads(content: Any, decoder: Decoder) -> Any:
    if isinstance(content, dict):
        content.pop(_NAMES, None)
        sliced = content.pop(_SLICED, None)
        for name, record in sliced.items() if isinstance(sliced, dict) else ():
            content[name] = _joined(content, record, decoder)
    holder = [content]
    for _, node in list(walk(holder)):
        keys = node if isinstance(node, dict) else range(len(node) if isinstance(node, list) else 0)
        for key in keys:
            # Paddle has no uint16, and saves bfloat16 as that.
            if isinstance(node[key], StoredArray) and node[key].dtype == np.uint16:
                node[key] = replace(node[key], dtype=dtype_named("bfloat16"))
    return holder[0]


def _joined(content: dict[Any, Any], record: Any, decoder: Decoder) -> StoredArray:
    """Under protocols 2 and 3, an array of over 1 GiB is saved in slices."""
    match record:
        case {"OriginShape": sizes, "slices": [_, *_] as names}:
            shape = checked_shape(sizes)
            parts = [content.pop(name, None) if isinstance(name, str) else None for name in names]
            slices = [part for part in parts if isinstance(part, StoredArray)]
            count = sum(math.prod(part.shape) for part in slices)
            if len({part.dtype for part in slices}) == 1 and count == math.prod(shape):
                return decoder.array(
                    lambda: np.concatenate([part().ravel() for part in slices]),
                    shape,
                    slices[0].dtype,
                )
    raise damaged("the slices of a large array do not make it up")
