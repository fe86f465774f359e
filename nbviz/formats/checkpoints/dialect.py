"""A box of a checkpoint is a module. Its colour is a guess from its name and its weights."""

from __future__ import annotations

import re

from nbviz.ir import Op
from nbviz.ir.dialect import Dialect, Kind

_EMBEDDING = re.compile(r"embed|embd|^w[tp]e$|^shared$", re.IGNORECASE)


def _kind(op: Op) -> Kind:
    ranks = [len(var.shape or ()) for var in op.input_vars if var.role == "parameter"]
    rank = max(ranks, default=0)
    if rank == 1 and op.inputs.keys() != {"bias"}:
        return "norm"
    if rank == 2:
        return "embedding" if _EMBEDDING.search(op.type) else "linear"
    if rank > 2 and "exp" in op.type:  # The matrices of many experts, stacked.
        return "linear"
    return "conv" if rank > 2 and op.inputs.keys() & {"weight", "kernel"} else "other"


DIALECT = Dialect(refine=_kind)
