"""Subgraphs as blocks, and operators as ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.files.conventions import Scope
from nbviz.formats.files.damage import TOO_DEEP, damaged
from nbviz.formats.tflite import quantization
from nbviz.formats.tflite.dialect import DIALECT
from nbviz.formats.tflite.parameters import find_parameters
from nbviz.formats.tflite.records import Affine, Model, Operator, Signature, Span, Tensor
from nbviz.formats.tflite.scopes import assign_scopes
from nbviz.formats.tflite.slots import input_slots
from nbviz.formats.tflite.weights import Weights
from nbviz.ir import Block, Op, Program, Shareable, Var
from nbviz.ir.validate import MAX_BLOCK_DEPTH

MAX_REPEATED_OPS = 100_000
"""A subgraph is written out for each op that calls it."""
_UNWRITTEN = Shareable("it reads a tensor that has no data, and that no earlier op writes")


def build(model: Model, signatures: list[Signature]) -> Program:
    """Several signatures lie side by side, each in the scope of its key."""
    builder = _Builder(model)
    program = builder.program
    main = program.global_block()
    for key, index, _ in signatures:
        scope = (key or "main",) if len(signatures) > 1 else ()
        feeds, fetches = builder.add(index, main, (), scope)
        program.feeds += feeds
        program.fetches += fetches
    for index, graph in enumerate(model.subgraphs if signatures == model.signatures else ()):
        if index not in builder.entered:
            builder.body(index, main, graph.name, ())
    find_parameters(program, builder.stored)
    for ops, outer in builder.stretches:
        assign_scopes(ops, program.scope_types, outer)
    program.note_absent_weights()
    return program


class _Builder:
    def __init__(self, model: Model) -> None:
        self.program = Program(model.file.name, format="TFLite", dialect=DIALECT)
        self.stored: list[Var] = []
        self.entered: set[int] = set()
        self.stretches: list[tuple[list[Op], Scope | None]] = []
        self._model = model
        self._weights = Weights(model.file)
        self._by_tensor: dict[Tensor, Var] = {}
        self._by_content: dict[tuple[Any, ...], Var] = {}
        self._twins: Counter[tuple[Any, ...]] = Counter()
        self._names: Counter[str] = Counter()
        self._repeated = 0

    def body(self, index: int, parent: Block, label: str, callers: tuple[int, ...]) -> Block:
        block = self.program.create_block(parent, label)
        block.args, block.results = self.add(index, block, callers)
        return block

    def add(
        self, index: int, block: Block, callers: tuple[int, ...], scope: Scope | None = None
    ) -> tuple[list[Var], list[Var]]:
        """Add a subgraph's ops to the block, and return its inputs and its outputs."""
        self._enter(index, callers)
        graph = self._model.subgraphs[index]
        values = {at: self._value(graph.tensors[at]) for at in graph.inputs}
        inputs = [values[at] for at in graph.inputs]
        block.vars.update((var.name, var) for var in inputs)

        def read(at: int) -> Var:
            if at not in values:
                var = values[at] = self._unwritten(graph.tensors[at], index)
                block.vars[var.name] = var
            return values[at]

        ops = []
        for operator in graph.operators:
            op = Op(operator.type, attrs=dict(operator.options))
            slots = input_slots(operator.type, len(operator.inputs))
            for slot, at in zip(slots, operator.inputs, strict=True):
                op.inputs.setdefault(slot, []).extend([read(at)] if at >= 0 else [])
            if any(var.absent == _UNWRITTEN for var in op.input_vars):
                op.problem = _UNWRITTEN
            for label, called in _calls(operator):
                op.blocks.append(self.body(called, block, label, (*callers, index)))
            written = {at: self._value(graph.tensors[at]) for at in operator.outputs if at >= 0}
            values |= written
            op.outputs = {"output": list(written.values())} if written else {}
            op.attrs |= _scales(op)
            ops.append(block.add(op))
        self.stretches.append((ops, scope))
        return inputs, [read(at) for at in graph.outputs]

    def _enter(self, index: int, callers: tuple[int, ...]) -> None:
        if not 0 <= index < len(self._model.subgraphs):
            raise damaged(f"it refers to subgraph {index}, of {len(self._model.subgraphs)}")
        if index in callers:
            raise NbvizError(f"its subgraph {index} calls itself")
        if len(callers) >= MAX_BLOCK_DEPTH:
            raise NbvizError(TOO_DEEP)
        if index in self.entered:
            self._repeated += 1 + len(self._model.subgraphs[index].operators)
            if self._repeated > MAX_REPEATED_OPS:
                raise NbvizError(f"its subgraphs repeat over {MAX_REPEATED_OPS:,} ops")
        self.entered.add(index)

    def _value(self, tensor: Tensor) -> Var:
        return Var(tensor.name, tensor.declared, tensor.dtype, origin=tensor)

    def _unwritten(self, tensor: Tensor, index: int) -> Var:
        if tensor.data is None:
            var = self._value(tensor)
            if tensor.is_variable:
                var.role, var.absent = "buffer", "it is state, which the file does not store"
            elif var.size == 0:
                var.role = "constant"
            else:
                var.absent = _UNWRITTEN
            return var
        if tensor not in self._by_tensor:
            self._by_tensor[tensor] = self._weight(tensor, index)
        return self._by_tensor[tensor]

    def _weight(self, tensor: Tensor, index: int) -> Var:
        """Subgraphs share weights. Within one, equal bytes are stored once for several layers."""
        scheme = tensor.quantization
        scales = scheme.scale.tobytes() if isinstance(scheme, Affine) else None
        content = tensor.data if isinstance(tensor.data, Span) else tensor, tensor.shape, scales
        self._twins[index, content] += 1
        key = content, tensor.dtype, self._twins[index, content]
        if key not in self._by_content:
            self._names[tensor.name] += 1
            count = self._names[tensor.name]
            name = tensor.name if count == 1 else f"{tensor.name} ({count})"
            var = self._weights.var(name, tensor, self._model.subgraphs[index])
            self.stored.append(var)
            self._by_content[key] = var
        return self._by_content[key]


def _calls(operator: Operator) -> Iterator[tuple[str, int]]:
    for name, value in () if operator.is_custom else operator.options.items():
        if name.endswith(("subgraph_index", "subgraph")) and isinstance(value, int):
            label = name.partition("subgraph")[0].rstrip("_")
            is_composite = operator.type == "STABLEHLO_COMPOSITE"
            named = str(operator.options.get("name", label)) if is_composite else label
            yield {"cond": "condition", "": "body"}.get(named, named), value


def _scales(op: Op) -> dict[str, Any]:
    """Each quantised value's are told once: by the op that writes it, or else that reads it.

    Those of a bias follow from the others.
    """
    found: dict[str, Any] = {}
    for slots in (op.inputs, op.outputs):
        for slot, members in slots.items():
            for position, var in enumerate(members):
                if var.producer is None and slot != "bias":
                    label = f"{slot}_{position}" if len(members) > 1 else slot
                    found |= quantization.attributes(label, var)
    return found
