"""Which `Var` each live tensor stands for, through views and writes in place."""

from __future__ import annotations

import weakref
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import torch

from nbviz.program import Op, Program, Role, Var
from nbviz.readers.torch.variables import is_dense, new_var
from nbviz.readers.tracing import Progress
from nbviz.tensors import summarize

_ALLOCATORS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}


@dataclass(slots=True)
class _Memory:
    """One allocation, which any number of tensors may view."""

    is_users: bool
    """Whether it was there before the call."""
    first: Var | None = None
    """The result that it was allocated for."""
    writes: list[tuple[Var, range]] = field(default_factory=list)


@dataclass(slots=True)
class _Entry:
    tensor: weakref.ref[torch.Tensor]
    var: Var
    memory: _Memory
    writes_seen: int


class Tracker:
    """Holds tensors weakly, so that each is freed when the plain call would free it."""

    def __init__(self, program: Program, values: bool | Literal["full"]) -> None:
        self.progress = Progress(program.name)
        self.sources: list[tuple[torch.Tensor, Var]] = []
        """The tensors that no op made: inputs, weights and constants."""
        self._program = program
        self._block = program.global_block()
        self._values = values
        self._entries: dict[int, _Entry] = {}
        self._memories: weakref.WeakKeyDictionary[object, _Memory] = weakref.WeakKeyDictionary()
        self._names: Counter[str] = Counter()

    def knows(self, tensor: torch.Tensor) -> bool:
        return self._entry(tensor) is not None

    def is_users(self, tensor: torch.Tensor) -> bool:
        return self._memory(tensor, is_users=True).is_users

    def add_source(self, name: str, tensor: torch.Tensor, role: Role) -> Var:
        var = self._new_var(name, tensor, role)
        self._block.vars[var.name] = var
        if role == "parameter":
            self._program.parameters.append(var)
        self.sources.append((tensor, var))
        self._bind(tensor, var, self._memory(tensor, is_users=True))
        return var

    def add_result(self, op: Op, tensor: torch.Tensor, *, in_place: bool = False) -> Var:
        var = self._new_var(op.type, tensor, "value", is_blank=op.type in _ALLOCATORS)
        op.outputs.setdefault("out", []).append(var)
        memory = self._memory(tensor, is_users=False)
        memory.first = memory.first or var
        if in_place:
            memory.writes.append((var, _span(tensor)))
        self._bind(tensor, var, memory)
        return var

    def read(self, tensor: torch.Tensor, reader: Op) -> Var:
        """The value that the tensor has now, as `reader` is about to see it."""
        entry = self._entry(tensor)
        if entry is None:
            memory = self._memory(tensor, is_users=True)
            if memory.first is not None and not memory.is_users:
                # `as_subclass` and its kin make a view without a call that torch reports.
                viewed = [memory.first, *(var for var, _ in memory.writes)]
                return self._add_implicit("alias", {"input": viewed}, tensor, reader)
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            role: Role = "parameter" if is_parameter else "constant"
            return self.add_source("parameter" if is_parameter else "tensor", tensor, role)
        if unseen := entry.memory.writes[entry.writes_seen :]:
            entry.writes_seen += len(unseen)
            span = _span(tensor)
            written = [var for var, at in unseen if at.start < span.stop and span.start < at.stop]
            if written:
                # Another view of this memory was written to, and that must be an edge.
                inputs = {"input": [entry.var], "written": written}
                return self._add_implicit("write_back", inputs, tensor, reader)
        return entry.var

    def rename(self, var: Var, name: str) -> None:
        del self._block.vars[var.name]
        var.name = self._unused(name)
        self._block.vars[var.name] = var

    def _add_implicit(
        self, op_type: str, inputs: dict[str, list[Var]], tensor: torch.Tensor, reader: Op
    ) -> Var:
        op = Op(op_type, inputs, scope=reader.scope, location=reader.location)
        self.add_result(op, tensor)
        return self._block.add(op).output_vars[0]

    def _new_var(
        self, name: str, tensor: torch.Tensor, role: Role, *, is_blank: bool = False
    ) -> Var:
        var = new_var(self._unused(name), tensor, role)
        if is_blank:
            var.absent = "uninitialised memory"
        if self._values and var.absent is None:
            var.summary = summarize(tensor)
            if self._values == "full":
                copy = tensor.detach().clone()
                var.read = lambda: copy
        self.progress.step()
        return var

    def _unused(self, name: str) -> str:
        unique = name
        while unique in self._names:
            unique = f"{name}_{self._names[name]}"
            self._names[name] += 1
        self._names[unique] = 1
        return unique

    def _entry(self, tensor: torch.Tensor) -> _Entry | None:
        entry = self._entries.get(id(tensor))
        return entry if entry is not None and entry.tensor() is tensor else None

    def _bind(self, tensor: torch.Tensor, var: Var, memory: _Memory) -> None:
        self._entries[id(tensor)] = _Entry(weakref.ref(tensor), var, memory, len(memory.writes))

    def _memory(self, tensor: torch.Tensor, *, is_users: bool) -> _Memory:
        if is_dense(tensor):
            return self._memories.setdefault(tensor.untyped_storage(), _Memory(is_users))
        entry = self._entry(tensor)
        return entry.memory if entry else _Memory(is_users)


def _span(tensor: torch.Tensor) -> range:
    """The bytes of its allocation between the tensor's first and last element."""
    if not is_dense(tensor):
        return range(1)
    reach = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    start, size = tensor.storage_offset(), tensor.element_size()
    return range(start * size, (start + reach + 1) * size)
