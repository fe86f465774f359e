"""What a layer calls its variables, which a `.keras` file only numbers, and which are learned."""

from __future__ import annotations

import re
from typing import Any

from nbviz.formats.keras.attributes import policy
from nbviz.formats.keras.config import Layer
from nbviz.ir import Role, Var
from nbviz.ir.dialect import family

_NAMES = {
    r"batchnormalization": "gamma beta moving_mean moving_variance",
    r"(group|layer)normalization": "gamma beta",
    r"rmsnormalization": "scale",
    r"normalization": "mean variance count",
    r"separableconv": "depthwise_kernel pointwise_kernel bias",
    r"((conv)?lstm|gru|simplernn)?cell": "kernel recurrent_kernel bias",
    r"\w*dense|(depthwise)?conv(transpose)?": "kernel bias",
    r"embedding": "embeddings",
    r"prelu": "alpha",
}
_CELL = {r"(^|(?<=\.))\w*cell(_\d+)?\.": ""}
_HEADS = {r"_dense\.": ".", "^attention_output": "output"}
_SHORT_NAMES = {
    **dict.fromkeys(("convlstm", "gru", "lstm", "rnn", "simplernn"), _CELL),
    **dict.fromkeys(("groupedqueryattention", "groupqueryattention", "multiheadattention"), _HEADS),
    "bidirectional": {r"^(forward|backward)_\w+": r"\1", **_CELL},
    "timedistributed": {r"^\w+\.(?=\w+$)": ""},
}
_USUAL_ORDER = ("query", "key", "value", "output", "forward", "backward")
_SWITCHES = {"gamma": "scale", "beta": "center", "bias": "use_bias"}
_STATISTICS = re.compile(r"moving_\w+|\w+_(scale|zero|amax_history)|g_idx|state_\d+")
_QUANTISED = ("kernel", "embeddings")


def variable_names(
    layer: Layer, parts: list[str], own: str, variables: dict[str, Var]
) -> list[str]:
    """`parts` lead from the layer to a sublayer, whose name is `own`. Else they stay numbers."""
    kinds: list[str] = [re.sub(r"_\d+$", "", name) for name in (parts[-1:] and [parts[-1], own])]
    config: dict[str, Any] = {}
    match parts, layer.config:
        case [], _:
            kinds, config = [layer.type], layer.config
        case ["layer"], {"layer": {"class_name": str(kind), "config": dict(config)}}:
            kinds = [kind]
    shapes = [var.shape for var in variables.values()]
    match shapes if parts else None:  # The file does not tell a sublayer's class.
        case [(_,), _, _, _] if len(set(shapes)) == 1:
            kinds.append("BatchNormalization")
        case [(_, *_, width), (units,)] if width == units:
            kinds.append("Dense")
    mode = policy(layer).rpartition("_from_")[0].partition("/")[0]
    for kind in kinds if mode in ("", "int8", "int4", "float8") else ():
        for pattern, listed in _NAMES.items():
            if re.fullmatch(pattern, family(kind)):
                names = [n for n in listed.split() if config.get(_SWITCHES.get(n, "")) is not False]
                extra = len(variables) - len(names)
                if (mode or config) and extra > 0:
                    names += [f"{names[0]}_scale"] if mode in ("int8", "int4") else []
                    names += [f"state_{at}" for at in range(len(names), len(variables))]
                if len(names) == len(variables) or (extra == -1 and names[-1] == "bias"):
                    return names[: len(variables)]
    return list(variables)


def slot_of(layer: Layer, parts: list[str]) -> str:
    """A built-in layer's sublayers get one short name, whichever layout the file has."""
    path = ".".join(parts)
    for pattern, short in _SHORT_NAMES.get(family(layer.type), {}).items():
        path = re.sub(pattern, short, path) if "cells" not in path else path
    return path


def in_usual_order(weights: dict[str, Var]) -> dict[str, Var]:
    def rank(slot: str) -> int:
        first = slot.partition(".")[0]
        return _USUAL_ORDER.index(first) if first in _USUAL_ORDER else len(_USUAL_ORDER)

    return {slot: weights[slot] for slot in sorted(weights, key=rank)}


def role_of(layer: Layer, name: str, var: Var) -> Role:
    """As in a traced Keras model: a frozen weight is a parameter, and statistics are buffers."""
    is_whole = var.dtype is not None and not re.search("float|complex", var.dtype)
    is_state = _STATISTICS.fullmatch(name) or layer.type == "Normalization"
    return "buffer" if is_state or (is_whole and not name.endswith(_QUANTISED)) else var.role
