"""What sort of work an op does, whatever its format calls it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, cast

from nbviz.analysis.op_tables import KIND_OF
from nbviz.program import Op

Kind = Literal[
    "linear",
    "conv",
    "attention",
    "recurrent",
    "norm",
    "activation",
    "pool",
    "resample",
    "fft",
    "embedding",
    "elementwise",
    "reduce",
    "shape",
    "control",
    "loss",
    "optimizer",
    "other",
]

_GRADIENT = re.compile(r"(_grad|_backward|Backward\d*)$")
_DECORATION = re.compile(r"_v\d$|[123]d|[_-]")


@lru_cache(maxsize=4096)
def family(op_type: str) -> str:
    """The type without case, underscores, version and number of dimensions."""
    return _DECORATION.sub("", op_type.lower())


@lru_cache(maxsize=4096)
def is_gradient(op_type: str) -> bool:
    return _GRADIENT.search(op_type) is not None


@lru_cache(maxsize=4096)
def _kind_of_type(op_type: str) -> Kind:
    name = family(_GRADIENT.sub("", op_type))
    return cast(Kind, KIND_OF.get(name, "loss" if name.endswith("loss") else "other"))


def op_kind(op: Op) -> Kind:
    """What sort of work the op does. A gradient op has the kind of its forward op."""
    if op.blocks:
        return "control"
    match op.type:
        case "mul" | "mul_grad" if "x_num_col_dims" in op.attrs:
            return "linear"  # Paddle's oldest matrix product
        case "Max" | "Min" | "Sum" | "Mean":
            return "elementwise"  # ONNX reduces with ReduceMax and its kin
        case "max" | "min" | "sum" if _keeps_shape(op):
            return "elementwise"
        case "Gather" if _reads_table(op):
            return "embedding"
    return _kind_of_type(op.type)


def _keeps_shape(op: Op) -> bool:
    shapes = {var.shape for var in op.input_vars} - {None}
    return any(var.shape in shapes for var in op.output_vars)


def _reads_table(op: Op) -> bool:
    return any(v.role == "parameter" and len(v.shape or ()) == 2 for v in op.input_vars[:1])
