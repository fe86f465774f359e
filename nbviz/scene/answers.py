"""Supply a viewer with what its page left out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nbviz.errors import NbvizError
from nbviz.scene.details import describe_cards
from nbviz.scene.document import list_values
from nbviz.scene.scene import Scene
from nbviz.scene.texts import texts


def answer(scene: Scene, request: Mapping[str, Any]) -> object:
    values, ops = list_values(scene), scene.program.ops
    match request:
        case {"kind": "cards", "value": int(number)} if 0 <= number < len(values):
            return describe_cards(values[number])
        case {"kind": "text", "op": None}:
            return texts([scene.program])[0]
        case {"kind": "text", "op": int(number)} if 0 <= number < len(ops):
            return texts([ops[number]])[0]
    raise NbvizError(f"{scene.title} has nothing for the request {dict(request)!r}")
