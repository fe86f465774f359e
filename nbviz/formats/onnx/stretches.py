"""A stretch of a model's nodes, as a model of its own that outputs all its values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from nbviz.formats.files.stored import FileError
from nbviz.formats.onnx.facts import Fact, to_type
from nbviz.formats.onnx.order import names_read, subgraphs
from nbviz.formats.onnx.skeleton import SMALL_BYTES, Span
from nbviz.formats.onnx.weights import Weights
from nbviz.ir import Block, Op, Program, Var

STEP_NAME = re.compile(r"nbviz\.step\.(\d+)")
_CONTAINER_OP = re.compile(r"Sequence|Optional|ZipMap")


class Step(NamedTuple):
    op: Op
    node: NodeProto
    reads: list[Var | None]
    writes: list[Var | None]
    needs: list[Var]
    """What it reads, with the outer values that its bodies read."""


def steps_of(block: Block) -> Iterator[Step]:
    for op in block.ops:
        node, reads, writes = op.origin
        if _is_plain_call(op):
            # Written out, a function shows the values inside it.
            yield from steps_of(op.blocks[0])
            for result, var in zip(op.blocks[0].results, writes, strict=False):
                if var:
                    yield Step(op, NodeProto(op_type="Identity"), [result], [var], [result])
        elif node.type != "Constant" or node.domain:
            outer = [block.vars.get(name) for name in names_read(node)[len(node.inputs) :]]
            yield Step(op, node.proto, reads, writes, [var for var in (*reads, *outer) if var])


def _is_plain_call(op: Op) -> bool:
    """Whether the op calls a local function that has no control flow."""
    if not op.blocks or any(subgraphs(op.origin[0].proto)):
        return False
    return all(not inner.blocks or _is_plain_call(inner) for inner in op.blocks[0].ops)


class Stretches:
    """Writes each stretch as a model, in a folder of its own."""

    def __init__(self, program: Program, weights: Weights, folder: Path) -> None:
        self.program = program
        self.weights = weights
        self.folder = folder
        self.model = weights.skeleton.model
        # From IR version 4 on, initializers need not be inputs too.
        self.ir_version = max(self.model.ir_version, 4)
        self.initializers = {tensor.name: tensor for tensor in self.model.graph.initializer}
        self.sparse = {tensor.values.name: tensor for tensor in self.model.graph.sparse_initializer}
        dtypes = (var.dtype for block in program.blocks for var in block.vars.values())
        self.has_float16 = "float16" in dtypes
        self.count = 0

    @property
    def weights_file(self) -> Path:
        return self.folder / f"weights-{self.count}"

    def model_of(self, steps: list[Step], inputs: dict[Var, Any], outputs: list[Var]) -> ModelProto:
        model = ModelProto(ir_version=self.ir_version, functions=self.model.functions)
        imports = [entry for f in self.model.functions for entry in f.opset_import]
        by_domain = {entry.domain: entry for entry in (*imports, *self.model.opset_import)}
        model.opset_import.extend(by_domain.values())
        graph = model.graph
        graph.name = "stretch"
        branching = any(step.op.blocks for step in steps)
        for var, value in inputs.items():
            graph.input.add(name=name_of(var), type=to_type(_fact_of(var, value, branching)))
        for var in outputs:
            graph.output.add(name=name_of(var))
        for var in dict.fromkeys(var for step in steps for var in step.needs):
            if var.role == "value":
                continue
            if var.producer:
                graph.node.append(var.producer.origin[0].proto)
                graph.node[-1].name, graph.node[-1].output[:] = "", [name_of(var)]
            elif var.name in self.initializers:
                graph.initializer.append(self.initializers[var.name])
            else:
                graph.sparse_initializer.append(self.sparse[var.name])
        for at, step in enumerate(steps):
            graph.node.append(step.node)
            node = graph.node[-1]
            node.name = f"nbviz.step.{at}"
            node.input[:], node.output[:] = map(name_of, step.reads), map(name_of, step.writes)
            if self.has_float16:
                graph.node.extend(_rounding(node, step))
        return model

    def save(self, model: ModelProto) -> Path:
        """Write the model beside its weights, so the runtime opens no path that the model names."""
        # The runtime may still map the last stretch's file, which Windows then cannot remove.
        with suppress(OSError):
            self.weights_file.unlink()
        self.count += 1
        with self.weights_file.open("wb") as data:
            for tensor in _tensors(model):
                self.relocate(tensor, data)
        path = self.folder / "model.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    def relocate(self, tensor: TensorProto, data: BinaryIO) -> None:
        try:
            place = self.weights.place(tensor)
            if place is None:
                return
            whole = None if isinstance(place, Span) else place()
            raw: Any = place.read() if isinstance(place, Span) else whole and whole.raw_data
        except FileError as error:
            raise FileError(
                f"cannot run {self.program.name} without {tensor.name}: {error}"
            ) from error
        tensor.ClearField("external_data")
        if len(raw) > SMALL_BYTES:
            data.write(bytes(-data.tell() % 64))
            for key, value in (
                ("location", self.weights_file.name),
                ("offset", data.tell()),
                ("length", len(raw)),
            ):
                tensor.external_data.add(key=key, value=str(value))
            data.write(raw)
        elif whole is not None:
            tensor.CopyFrom(whole)
        else:
            # The runtime's shape inference cannot read shapes and axes from a file.
            tensor.data_location, tensor.raw_data = TensorProto.DEFAULT, bytes(raw)


def _rounding(node: NodeProto, step: Step) -> Iterator[NodeProto]:
    """Pass each result that may be float16 through an `Identity`, so that it is rounded.

    The runtime computes most float16 ops in float32, and drops the casts between two such ops.
    Its `Identity` takes real float16.
    """
    # An unknown type may be a sequence, which older opsets do not let through.
    may_be_container = step.op.blocks or _CONTAINER_OP.search(node.op_type)
    for at, var in enumerate(step.writes):
        if var and (var.dtype == "float16" or (var.dtype is None and not may_be_container)):
            node.output[at] = unrounded = f"{node.name}.{at}"
            yield NodeProto(op_type="Identity", input=[unrounded], output=[name_of(var)])


def name_of(var: Var | None) -> str:
    """The names inside a function repeat with each call, so they get the op's place."""
    if var is None:
        return ""
    place = var.producer.id.rpartition("#")[2] if var.producer else ""
    return f"{place}:{var.name}" if "." in place else var.name


def _fact_of(var: Var, value: Any, branching: bool) -> Fact:
    if isinstance(var.origin.element, bytes) or not isinstance(value, np.ndarray):
        return Fact(var.origin.element)
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    # With real sizes, the runtime would reject a branch that is not meant for these sizes.
    vague = branching and var.shape and element != TensorProto.INT64
    return Fact(element, (None,) * len(var.shape or ()) if vague else var.shape)


def _tensors(message: Any) -> Iterator[TensorProto]:
    for key, value in message.ListFields():
        if key.message_type and key.message_type.name != "ValueInfoProto":
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from [inner] if isinstance(inner, TensorProto) else _tensors(inner)
