"""Names for the operands of common PIR ops. A file stores only their positions."""

from __future__ import annotations

_TABLE = {
    "add subtract multiply divide matmul maximum minimum elementwise_pow equal": "x y",
    "not_equal less_than less_equal greater_than greater_equal logical_and logical_or": "x y",
    "conv2d conv3d depthwise_conv2d": "input filter",
    "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose": "x filter output_size",
    "batch_norm": "x mean variance scale bias",
    "layer_norm group_norm instance_norm": "x scale bias",
    "embedding": "x weight",
    "prelu": "x alpha",
    "dropout": "x seed_tensor p",
    "pool2d": "x kernel_size",
    "reshape expand": "x shape",
    "scale": "x scale",
    "clip": "x min max",
    "concat squeeze unsqueeze sum mean max min argmax argmin cumsum split_with_num": "x axis",
    "split": "x sections axis",
    "slice": "input starts ends",
    "strided_slice": "x starts ends strides",
    "gather": "x index axis",
    "tile": "x repeat_times",
    "full_like": "x value",
    "where": "condition x y",
    "nearest_interp bilinear_interp bicubic_interp": "x out_size size_tensor scale_tensor",
    "rnn": "x pre_state weight_list sequence_length dropout_state_in",
    "flash_attn": "q k v fixed_seed_offset attn_mask",
    "memory_efficient_attention": "query key value bias",
    "quantize_linear dequantize_linear": "x scale zero_point in_accum in_state",
    "cross_entropy_with_softmax": "input label",
    "sgd": "param learning_rate grad master_param",
    "momentum": "param grad velocity learning_rate master_param",
    "if": "cond",
}
_INPUT_NAMES = {op: names.split() for ops, names in _TABLE.items() for op in ops.split()}


def input_names(op_type: str, count: int) -> list[str]:
    known = _INPUT_NAMES.get(op_type.removesuffix("_"), ["x"] if count == 1 else [])
    return [*known[:count], *(f"input_{at}" for at in range(len(known), count))]


def output_names(count: int) -> list[str]:
    return [f"out_{at}" if at else "out" for at in range(count)]
