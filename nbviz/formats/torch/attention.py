"""The operands of PyTorch's fused attention ops. It needs no torch."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from nbviz.formats.attention import (
    Array,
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

_EXTRA_KEYS = ("bias_k", "static_k")


def fused_attention(op: Op) -> FusedAttention | None:
    operands = op.input_vars[:2]
    shapes: list[Any] = [var.shape for var in operands if var.size and var.storage is None]
    if len(shapes) < 2 or "in_dims" in op.attrs:
        return None
    (query, key), (queries, keys) = operands, shapes
    if op.type == "scaled_dot_product_attention":
        batch = map(max, zip((1,) * (len(keys) - len(queries)) + queries, keys[:-2], strict=False))
        shape = (*(batch if len(keys) >= len(queries) else queries[:-2]), queries[-2], keys[-2])
        places = (query, len(queries) - 2), (key, len(keys) - 2)
        return FusedAttention(shape, *places, partial(_of_function, op))
    has_extra_keys = op.attrs.get("add_zero_attn") or any(map(op.inputs.get, _EXTRA_KEYS))
    if op.type == "multi_head_attention_forward" and not has_extra_keys:
        batch_size = queries[1] if len(queries) == 3 else 1
        shape = (batch_size, op.attrs["num_heads"], queries[0], keys[0])
        return FusedAttention(shape, (query, 0), (key, 0), partial(_of_layer, op, shape))
    return None


def _of_function(op: Op) -> Operands:
    query, key, value = map(values_of, op.input_vars[:3])
    bias: Any = causal(query.shape[-2], key.shape[-2]) if op.attrs.get("is_causal") else 0.0
    for mask in map(values_of, op.input_vars[3:]):
        bias = bias + (masking(mask) if mask.dtype == bool else mask)
    to_result = None if op.attrs.get("dropout_p") else np.asarray
    return Operands(query, key, value, bias, op.attrs.get("scale"), to_result=to_result)


def _of_layer(op: Op, shape: tuple[int, ...]) -> Operands:
    """`nn.MultiheadAttention` has its positions first, and there `True` masks a key."""
    batch, heads, queries, keys = shape
    packed, offsets = operand(op, "in_proj_weight"), operand(op, "in_proj_bias")
    weights = (
        [operand(op, f"{n}_proj_weight") for n in "qkv"] if packed is None else np.split(packed, 3)
    )
    projected = []
    for at, (var, weight) in enumerate(zip(op.input_vars[:3], weights, strict=True)):
        tokens = values_of(var)
        result = tokens.reshape(len(tokens), batch, -1).swapaxes(0, 1) @ np.asarray(weight).T
        result = result if offsets is None else result + np.split(offsets, 3)[at]
        projected.append(split_heads(result, heads))
    bias: Any = 0.0
    for slot, layout in (("attn_mask", (heads, queries, keys)), ("key_padding_mask", (1, 1, keys))):
        if (mask := operand(op, slot)) is not None:
            mask = mask if slot == "attn_mask" and mask.ndim == 2 else mask.reshape(batch, *layout)
            bias = bias + (masking(~mask) if mask.dtype == bool else mask)
    has_dropout = op.attrs.get("dropout_p") and op.attrs.get("training", True)
    query, key, value = projected
    return Operands(
        query, key, value, bias, to_result=None if has_dropout else partial(_projected, op)
    )


def _projected(op: Op, weighted: Array) -> Array:
    """A weight's slot is the end of its own name, where that is free."""
    weight, offset = (
        operand(op, name if name in op.inputs else f"out_proj_{name}")
        for name in ("weight", "bias")
    )
    result: Array = merge_heads(weighted).swapaxes(0, 1) @ np.asarray(weight).T
    return result if offset is None else result + offset
