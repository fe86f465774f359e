"""The FLOPs of attention: queries times keys, scores times values, and any projections."""

from __future__ import annotations

from itertools import zip_longest
from math import prod

from nbviz.analysis.cost.operands import (
    Unknown,
    dim,
    dims,
    first,
    known,
    named,
    rank,
    result,
    rows,
    size,
)
from nbviz.ir import Op


def _scores(keys: int, query_size: int, result_size: int) -> int:
    return 2 * keys * (query_size + result_size)


def _cached_keys(op: Op, slot: str) -> int:
    past = named(op.inputs, slot)
    return dim(past, -2) if past else 0


def heads_first(op: Op) -> int:
    query, key = map(dims, op.input_vars[:2])
    # Batches broadcast, and a key's heads may each serve several of the query's.
    batches = zip_longest(reversed(query[:-2]), reversed(key[:-2]), fillvalue=1)
    return _scores(key[-2], prod(map(max, batches)) * prod(query[-2:]), size(result(op)))


def sequence_first(op: Op) -> int:
    query, key = known(named(op.inputs, "q", "query")), known(named(op.inputs, "k", "key"))
    return _scores(dim(key, 1), size(query), size(result(op)))


def cached_attention(op: Op) -> int:
    """ONNX's `Attention`. An older op of onnxruntime has the same name."""
    if "Q" not in op.inputs:
        return projected_attention(op)
    keys = dim(op.inputs["K"][0], -2) + _cached_keys(op, "past_key")
    return _scores(keys, size(first(op)), size(result(op)))


def packed_attention(op: Op) -> int:
    """The key may be packed with the value, or both with the query, along an axis of their own."""
    query, key = first(op), named(op.inputs, "key")
    new_keys = dim(key, 2 if rank(key) == 4 else 1) if key else dim(query, 1)
    query_size = size(query) if key else size(query) // 3
    keys = new_keys + _cached_keys(op, "past_key")
    return _scores(keys, query_size, size(op.outputs["output"][0]))


def grouped_attention(op: Op) -> int:
    output = size(op.outputs["output"][0])
    return _scores(dim(op.outputs["present_key"][0], -2), output, output)


def projected_attention(op: Op) -> int:
    """One matrix makes the queries, keys and values of tokens that attend to themselves."""
    tokens, weight = first(op), known(named(op.inputs, "weights", "weight", "W"))
    width = abs(int(op.attrs.get("qkv_hidden_sizes", [prod(dims(weight)[1:]) // 3])[0]))
    keys = dim(tokens, 1) + _cached_keys(op, "past")
    return 2 * rows(tokens) * size(weight) + _scores(keys, rows(tokens) * width, size(result(op)))


def multi_head_layer(op: Op) -> int:
    query, key, value = op.input_vars[:3]
    projections = (2 * size(query) + size(key) + size(value)) * dim(query, -1)
    static = named(op.inputs, "static_k")
    keys = dim(static, 1) if static else dim(key, 0) + bool(named(op.inputs, "bias_k"))
    keys += bool(op.attrs.get("add_zero_attn"))
    return 2 * projections + _scores(keys, size(query), size(query))


def projected_heads(op: Op) -> int:
    """Keras's layers, with a kernel for the queries, the keys, the values and the result."""
    queries, values = (known(named(op.inputs, slot)) for slot in ("query", "value"))
    kernels = {name: slot[0] for name, slot in op.inputs.items() if name.endswith(".kernel")}
    if len(kernels) != 4 or rank(queries) != 3:
        raise Unknown
    flops = head_sizes = 0
    for name, kernel in kernels.items():
        is_for_keys = name.startswith(("key", "value"))
        flops += 2 * rows(values if is_for_keys else queries) * size(kernel)
        if not is_for_keys:
            head_sizes += size(kernel) // dim(kernel, 0 if name.startswith("query") else -1)
    return flops + _scores(dim(values, 1), rows(queries) * head_sizes, 0)


def fused_layer(op: Op, weight_count: int) -> int:
    """PyTorch's fast paths: batch first, attending to themselves. A mask may follow the weights."""
    tokens = first(op)
    matrices = [var for var in op.input_vars if len(var.shape or ()) == 2]
    weights = sum(map(size, matrices[:weight_count]))
    return 2 * rows(tokens) * weights + _scores(dim(tokens, 1), size(tokens), size(tokens))
