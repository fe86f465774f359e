"""How the ONNX and Paddle readers spell numbers and scopes."""

from __future__ import annotations

import numpy as np

Scope = tuple[str, ...]

MAX_SCOPE_DEPTH = 32


def shortest_float32(value: float) -> float:
    """The shortest decimal that is this float32: 0.1, not 0.10000000149."""
    return float(str(np.float32(value)))


def split_scope(path: str) -> Scope:
    """`/encoder/layer.0/` as a scope."""
    return tuple(filter(None, path.split("/")))[:MAX_SCOPE_DEPTH]


def child_scope(outer: Scope, outer_path: str, path: str) -> Scope:
    """The scope of the module at the dotted `path`. A bare index keeps its container's name."""
    name = path.removeprefix(f"{outer_path}.")
    return (*outer, f"{outer[-1]}.{name}" if outer and name[:1].isdigit() else name)
