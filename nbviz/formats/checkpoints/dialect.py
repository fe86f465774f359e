"""A box of a checkpoint is a module. Its colour is a guess from its name and its weights."""

from __future__ import annotations

import re

from nbviz.ir import Op
from nbviz.ir.dialect import Dialect, Kind

_EMBEDDING = re.compile(r"embed|embd|^w[tp]e$|^shared$", re.IGNORECASE)
_SIZES = """hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads
    head_dim vocab_size max_position_embeddings kernel_size stride padding dilation groups"""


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


class _Unlisted:
    """Even the name of a setting may come from the data, as in `class_to_idx.Ada`."""

    def __contains__(self, name: object) -> bool:
        return name not in _SIZES.split()


DIALECT = Dialect(refine=_kind, attributes={"discrete": _SIZES}, findings=_Unlisted())
