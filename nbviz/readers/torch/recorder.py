"""Record every torch call of one eager run as an op."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import nn
from torch._C._dynamo.eval_frame import set_eval_frame
from torch.func import debug_unwrap
from torch.overrides import TorchFunctionMode
from torch.utils import _python_dispatch as dispatch

from nbviz.program import Op, Program, Role, Var
from nbviz.readers import Call
from nbviz.readers.torch import calls
from nbviz.readers.torch.gradients import Gradients
from nbviz.readers.torch.journal import Journal
from nbviz.readers.torch.members import joined, own_members
from nbviz.readers.torch.scopes import Scopes
from nbviz.readers.torch.tracker import Tracker
from nbviz.readers.torch.variables import add_operand, attribute, index_text

_QUESTIONS = frozenset(
    """_base _is_view _version data_ptr device dim dtype element_size format grad grad_fn hash
    is_complex is_contiguous is_cpu is_cuda is_floating_point is_leaf is_meta is_nested is_sparse
    layout len ndim numel register_hook repr requires_grad retain_grad shape size storage_offset
    stride untyped_storage""".split()  # noqa: SIM905
)
"""Calls that only ask about a tensor."""

_TO_PYTHON = frozenset({"array", "bool", "float", "index", "int", "item", "numpy", "tolist"})
"""Calls that take values out of torch, often to decide on a branch."""


class Recorder(TorchFunctionMode):  # type: ignore[misc]
    """Sees calls by the names that users wrote, and nothing of what they do inside."""

    def __init__(self, program: Program, root: nn.Module | None, call: Call) -> None:
        super().__init__()
        self.journal = Journal()
        self.tracker = Tracker(program, call.values)
        self.scopes = Scopes(program, root, self.adopt)
        self.gradients = Gradients(self.journal) if call.backward else None
        self._block = program.global_block()
        self._compiled_calls = _CompiledCalls(self)
        self._failure: tuple[Exception, Op] | None = None

    def adopt(self, path: str, module: nn.Module) -> None:
        """Name a module's descendants and weights, and have the journal keep their state."""
        if module in self.scopes.paths:
            return
        self.scopes.paths[module] = path
        children = self.scopes.children[module] = {}
        self.journal.keep_module(module)
        for name, member in own_members(module):
            if isinstance(member, nn.Module):
                children.setdefault(member, name)
                self.adopt(joined(path, name), member)
            elif isinstance(member, torch.Tensor):
                is_buffer = name in module._buffers
                self.add_source(joined(path, name), member, "buffer" if is_buffer else "constant")
            else:
                self.journal.keep_members(member)

    def add_source(self, name: str, tensor: torch.Tensor, role: Role) -> Var | None:
        if self.tracker.knows(tensor):
            return None
        self.journal.keep_device_random_state(tensor.device)
        is_parameter = isinstance(tensor, nn.Parameter)
        return self.tracker.add_source(name, tensor, "parameter" if is_parameter else role)

    def run(self, function: Any, args: Any, kwargs: Any, scope: tuple[str, ...] = ()) -> Any:
        self.scopes.start(sys._getframe(), scope)
        with self, self._compiled_calls:
            return function(*args, **kwargs)

    def read(self, tensor: torch.Tensor, reader: Op) -> Var:
        tensor = debug_unwrap(tensor)
        var = self.tracker.read(tensor, reader)
        if self.gradients is not None:
            self.gradients.watch(tensor, var)
        return var

    def add_failure(self, error: Exception) -> Op:
        """Add the op that raised, or a `raise` op if plain Python did."""
        if self._failure is not None and self._failure[0] in (error, error.__cause__):
            op = self._failure[1]
        else:
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            op = Op("raise")
            op.scope, op.location = self.scopes.locate(frames[-1])
            for frame in reversed(frames):
                for name, value in frame.f_locals.items():
                    if isinstance(value, torch.Tensor) and self.tracker.knows(value):
                        add_operand(op, name, self.read(value, op))
                if op.inputs:
                    break
        return self._block.add(op)

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = calls.op_type(function)
        if name in _QUESTIONS and function.__name__ != "__set__":
            return function(*args, **kwargs)
        if name == "requires_grad" and args[0].requires_grad == args[1]:
            return None  # Only a leaf may be told so, and an input's stand-in is none.
        if function is torch.ops.higher_order.cond:
            with self:  # Its branch may read weights that are not among its operands.
                return (args[1] if args[0] else args[2])(*args[3])
        is_on_top = dispatch._get_current_dispatch_mode() is self._compiled_calls
        # The compiler leaves code alone under a dispatch mode, and must go on doing so.
        compiler = set_eval_frame(None)
        try:
            with dispatch._pop_mode_temporarily() if is_on_top else nullcontext():
                return self.record(function, args, kwargs)
        finally:
            set_eval_frame(compiler)

    def record(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        op = Op(calls.op_type(function))
        arguments = calls.bind(function, args, kwargs)
        with _unobserved():
            op.scope, op.location = self.scopes.locate(sys._getframe(1))
            operands = self._add_arguments(op, arguments)
            targets = calls.overwritten(function, arguments)
            self._protect(function, op, arguments, targets)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            self._failure = error, op
            raise
        self._failure = None
        if isinstance(result, np.ndarray) and self.tracker.is_users(args[0]):
            self.journal.keep_array(result)
        if op.type == "add_" and "num_batches_tracked" in op.inputs:
            return result  # This would make every batch norm a group of two ops.
        if "dropout" in op.type and not targets and id(result) in operands:
            # It is a layer of the model even when idle, and its readers must be told apart.
            result = result.view_as(result)
        written = {id(tensor): tensor for tensor in targets}
        made = {id(t): t for t in calls.flat_tensors(result) if id(t) not in operands}
        with _unobserved():
            for key, tensor in (written | made).items():
                self.tracker.add_result(op, debug_unwrap(tensor), in_place=key in written)
        if op.outputs or (op.type in _TO_PYTHON and not isinstance(result, torch.Tensor)):
            self._block.add(op)
        return result

    def _add_arguments(self, op: Op, arguments: dict[str, Any]) -> set[int]:
        operands = set()
        for slot, value in arguments.items():
            tensors = list(calls.flat_tensors(value))
            for tensor in tensors:
                operands.add(id(tensor))
                if slot != "out":
                    add_operand(op, slot, self.read(tensor, op))
            if slot == "index" and op.type in ("getitem", "setitem"):
                op.attrs[slot] = index_text(value)
            elif not tensors and value is not None and slot != "data" and slot[0] != "_":
                op.attrs[slot] = attribute(value)
        return operands

    def _protect(
        self, function: Any, op: Op, arguments: dict[str, Any], targets: list[torch.Tensor]
    ) -> None:
        """Tell the journal what the call is about to change."""
        journal = self.journal
        if (generator := arguments.get("generator")) is not None:
            journal.keep_generator(generator)
        if op.type == "backward":
            for tensor, _ in self.tracker.sources:
                if tensor.requires_grad and tensor.is_leaf:
                    journal.keep_property(tensor, "grad")
                    tensor.grad = None if tensor.grad is None else tensor.grad.clone()
        elif op.type == "requires_grad_":
            journal.keep_property(targets.pop(), "requires_grad")
        elif getattr(function, "__name__", "") == "__set__":
            owner = next(iter(arguments.values()))
            journal.keep_property(owner, op.type)
            if op.type == "data":
                targets.append(owner)
            return
        for tensor in map(debug_unwrap, targets + calls.quietly_overwritten(arguments)):
            if self.tracker.is_users(tensor):
                journal.keep_elements(tensor)


class _CompiledCalls(dispatch.TorchDispatchMode):  # type: ignore[misc]
    """Sees the calls that bypass Python, from TorchScript and from C++ extensions."""

    supports_higher_order_operators = True

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it means importing it, which takes seconds.

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunction():
            return self._recorder.record(function, args, kwargs or {})


@contextmanager
def _unobserved() -> Iterator[None]:
    """Keep our own work on tensors from `vmap`, `grad` and the user's modes."""
    with torch._C._DisableFuncTorch(), torch._C.DisableTorchFunction():
        yield
