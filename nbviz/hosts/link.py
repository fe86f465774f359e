"""The kernel's end of a viewer's link to Python. `js/src/widget.ts` is the other."""

from __future__ import annotations

import uuid
from typing import Any

import traitlets

from nbviz.bundles import bundle
from nbviz.hosts.outputs import outputs
from nbviz.hosts.registry import LooseWidget
from nbviz.protocol import Request, respond


class Link(LooseWidget):
    """A widget that answers requests. An output names it by `_key`."""

    _esm = traitlets.Unicode(bundle("widget.js")).tag(sync=True)
    _key = traitlets.Unicode().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        # With the comm's id as the key, the viewer can tell whether the kernel still has it.
        key = uuid.uuid4().hex
        super().__init__(model_id=key, _key=key, **traits)
        self.on_msg(Link._hear)

    def _answer(self, request: Request) -> object:
        raise NotImplementedError

    def _hear(self, message: dict[str, Any], _buffers: object) -> None:
        match message:
            case {"removed": str(output)} if kernel_outputs := outputs():
                kernel_outputs.remove(output)
            case {"id": number, "request": dict(request)}:
                self.send({"id": number}, [respond(self._answer, request)])
