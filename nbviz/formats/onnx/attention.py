"""The operands of ONNX's `Attention`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from nbviz.formats.attention import (
    FusedAttention,
    Operands,
    causal,
    masking,
    merge_heads,
    operand,
    split_heads,
    values_of,
)
from nbviz.ir import Op


def fused_attention(op: Op) -> FusedAttention | None:
    """onnxruntime has an older op of this name, with other slots."""
    if op.type != "Attention" or "Q" not in op.inputs or op.inputs.get("nonpad_kv_seqlen"):
        return None
    operands = [*op.inputs["Q"], *op.inputs["K"], *op.inputs.get("past_key", ())]
    shapes: list[Any] = [var.shape for var in operands]
    if any(var.size is None for var in operands):
        return None
    heads = shapes[0][1] if len(shapes[0]) == 4 else op.attrs["q_num_heads"]
    shape = (shapes[0][0], heads, shapes[0][-2], sum(keys[-2] for keys in shapes[1:]))
    queries, keys = ((operands[at], len(shapes[at]) - 2) for at in (0, 1))
    return FusedAttention(shape, queries, keys, partial(_operands, op))


def _operands(op: Op) -> Operands:
    query, key, value = map(values_of, op.input_vars[:3])
    is_merged = query.ndim == 3
    if is_merged:
        query = split_heads(query, op.attrs["q_num_heads"])
        key, value = (split_heads(each, op.attrs["kv_num_heads"]) for each in (key, value))
    new_keys = key.shape[2]
    past_key, past_value = operand(op, "past_key"), operand(op, "past_value")
    if past_key is not None and past_value is not None:
        key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
    keys = key.shape[2]
    bias: Any = causal(query.shape[2], keys, keys - new_keys) if op.attrs.get("is_causal") else 0.0
    if (mask := operand(op, "attn_mask")) is not None:
        mask = masking(mask) if mask.dtype == bool else mask
        missing = [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])]
        bias = bias + np.pad(mask, missing, constant_values=-np.inf)
    to_result = merge_heads if is_merged else np.asarray
    scale, softcap = op.attrs.get("scale"), op.attrs.get("softcap", 0.0)
    return Operands(query, key, value, bias, scale, softcap, to_result)
