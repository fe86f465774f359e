"""What a JAX function can change besides Python's objects."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import jax

from nbviz.formats.jax.compat import Ref
from nbviz.formats.jax.libraries import is_module, module_classes
from nbviz.formats.live.state.sealed import MEMOIZED
from nbviz.formats.live.state.snapshot import Snapshot, Step


class JaxSnapshot(Snapshot):
    def __init__(self) -> None:
        super().__init__(module_classes(), symbols=(jax.core.Tracer,))
        self.models: list[Any] = []
        """Every module that the call can reach, nearest first."""

    def steps_for(self, cls: type) -> list[Step]:
        if issubclass(cls, Ref):
            return [self._note_ref]  # Its attributes are buffers, which JAX manages.
        steps = super().steps_for(cls)
        if issubclass(cls, module_classes()):
            return [self._note_model, *steps]
        return [self._note_cache, *steps] if cls is MEMOIZED else steps

    def _note_model(self, module: Any) -> None:
        if is_module(module):
            self.models.append(module)

    def _note_ref(self, ref: Any) -> None:
        """The jaxpr runs on copies, but a gradient rule or a callback may hold the original."""
        with suppress(AttributeError, RuntimeError):  # It is frozen.
            self.callback(ref.__setitem__, ..., ref[...])

    def _note_cache(self, function: Any) -> None:
        """What a bounded cache gains may be tracers, and it cannot drop single entries."""
        before = function.cache_info()
        if before.maxsize is not None:
            self.callback(
                lambda: function.cache_info().misses == before.misses or function.cache_clear()
            )
