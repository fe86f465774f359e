"""The names of each builtin op's inputs, which the schema lists by position only."""

from __future__ import annotations

_GATES = ("input", "forget", "cell", "output")
_LSTM = " ".join(
    [
        *(f"{source}_to_{gate}_weights" for source in ("input", "recurrent") for gate in _GATES),
        *(f"cell_to_{gate}_weights" for gate in _GATES if gate != "cell"),
        *(f"{gate}_bias" for gate in _GATES),
        "projection_weights projection_bias",
    ]
)
_NORMS = " ".join(f"{gate}_layer_norm" for gate in _GATES)
_RNN = "weights recurrent_weights bias state"


def _both_ways(names: str) -> str:
    return " ".join(f"{way}_{name}" for way in ("fw", "bw") for name in names.split())


_TYPES_BY_INPUTS = {
    "input filter bias": "CONV_2D CONV_3D DEPTHWISE_CONV_2D",
    "output_shape filter input bias": "CONV_3D_TRANSPOSE TRANSPOSE_CONV",
    "input weights bias": "FULLY_CONNECTED",
    "input alpha": "PRELU",
    "ids table": "EMBEDDING_LOOKUP",
    "params indices": "GATHER GATHER_ND",
    f"input {_LSTM} output_state cell_state {_NORMS}": "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM",
    f"input {_both_ways(_LSTM)} {_both_ways('output_state cell_state')}": (
        "BIDIRECTIONAL_SEQUENCE_LSTM"
    ),
    f"input {_RNN}": "RNN UNIDIRECTIONAL_SEQUENCE_RNN",
    f"input {_both_ways(_RNN)}": "BIDIRECTIONAL_SEQUENCE_RNN",
    "input feature_weights time_weights bias state": "SVDF",
    "x y": """ADD ATAN2 BATCH_MATMUL BITWISE_XOR DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER
        GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL
        RIGHT_SHIFT SQUARED_DIFFERENCE SUB""",
    "input exponent": "POW",
    "input shape": "BROADCAST_TO RESHAPE",
    "input axis": """ARG_MAX ARG_MIN CUMSUM EXPAND_DIMS MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX
        REDUCE_MIN REDUCE_PROD REVERSE_V2 SUM""",
    "input paddings fill": "MIRROR_PAD PAD PADV2",
    "input perm": "TRANSPOSE",
    "input size": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "input begin size": "SLICE",
    "input begin end strides": "STRIDED_SLICE",
    "input multiples": "TILE",
    "input k": "TOPK_V2",
    "input fft_length": "RFFT2D",
    "axis input": "SPLIT",
    "input sizes axis": "SPLIT_V",
    "input block_shape paddings": "SPACE_TO_BATCH_ND",
    "input block_shape crops": "BATCH_TO_SPACE_ND",
    "input update start": "DYNAMIC_UPDATE_SLICE",
    "condition x y": "SELECT SELECT_V2",
    "condition": "IF",
    "shape fill": "FILL",
    "start limit delta": "RANGE",
    "indices depth on off": "ONE_HOT",
    "indices updates shape": "SCATTER_ND",
    "resource value": "ASSIGN_VARIABLE READ_VARIABLE",
    "boxes scores anchors": "TFLite_Detection_PostProcess",
}
_INPUTS = {
    op_type: names.split() for names, types in _TYPES_BY_INPUTS.items() for op_type in types.split()
}
_BASIC_LSTM = ["input", "output_state", "weights", "bias", "cell_state"]


def input_slots(op_type: str, count: int) -> list[str]:
    """Inputs that have no name of their own share one."""
    names = _BASIC_LSTM if (op_type, count) == ("LSTM", 5) else _INPUTS.get(op_type, [])
    rest = "inputs" if names or count > 1 else "input"
    return [*names[:count], *[rest] * (count - len(names))]
