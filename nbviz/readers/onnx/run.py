"""Run a model with onnxruntime, a stretch of nodes at a time.

Each stretch is a model of its own that outputs all its values, so memory stays bounded and
every node still runs exactly once, which matters where the model draws random numbers.
"""

from __future__ import annotations

import ctypes
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from nbviz.errors import NbvizError
from nbviz.program import Block, Op, Program, Var
from nbviz.readers import Call
from nbviz.readers.files import running
from nbviz.readers.files.stored import FileError
from nbviz.readers.onnx.facts import Fact, to_type
from nbviz.readers.onnx.graph import build
from nbviz.readers.onnx.order import names_read, subgraphs
from nbviz.readers.onnx.skeleton import SMALL_BYTES, Span
from nbviz.readers.onnx.weights import Weights, decode
from nbviz.readers.tracing import failure

_LEAST_GUESS = 2 * 2**20
_STEP_NAME = re.compile(r"nbviz\.step\.(\d+)")
_STATUS = re.compile(
    r".*(Status Message:|Load model from .*? failed:)|^\[ONNXRuntimeError].*? : [A-Z_]+ :"
)
_CPP_PLACE = re.compile(r"\S+\.(cc|h):\d+ (.*?\)( const)?( \[with .*?\])? )?")


class _Step(NamedTuple):
    op: Op
    node: NodeProto
    reads: list[Var | None]
    writes: list[Var | None]
    needs: list[Var]
    """What it reads, with the outer values that its bodies read."""


def run(weights: Weights, name: str, call: Call) -> Program:
    runtime = running.require("onnxruntime", "onnxruntime")
    feeds: dict[Var, NDArray[Any]] = {}

    def bind(inputs: list[Var]) -> None:
        feeds.update(running.bind_feeds(inputs, call))
        for var, array in feeds.items():
            var.origin = Fact(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)

    program = build(weights, name, bind, fed=running.split_feeds(call)[1])
    with running.recording(program, call) as recorder, tempfile.TemporaryDirectory() as folder:
        _Runner(runtime, program, weights, recorder, Path(folder)).run(feeds)
    return program


def _steps(block: Block) -> Iterator[_Step]:
    for op in block.ops:
        node, reads, writes = op.origin
        if _is_plain_call(op):
            # Written out, a function shows the values inside it.
            yield from _steps(op.blocks[0])
            for result, var in zip(op.blocks[0].results, writes, strict=False):
                if var:
                    yield _Step(op, NodeProto(op_type="Identity"), [result], [var], [result])
        elif node.type != "Constant" or node.domain:
            outer = [block.vars.get(name) for name in names_read(node)[len(node.inputs) :]]
            yield _Step(op, node.proto, reads, writes, [var for var in (*reads, *outer) if var])


def _is_plain_call(op: Op) -> bool:
    """Whether the op calls a local function that has no control flow."""
    if not op.blocks or any(subgraphs(op.origin[0].proto)):
        return False
    return all(not inner.blocks or _is_plain_call(inner) for inner in op.blocks[0].ops)


class _Runner:
    def __init__(
        self,
        runtime: Any,
        program: Program,
        weights: Weights,
        recorder: running.Recorder,
        folder: Path,
    ) -> None:
        self.runtime = runtime
        self.program = program
        self.weights = weights
        self.recorder = recorder
        self.folder = folder
        self.model = weights.skeleton.model
        # From IR version 4 on, initializers need not be inputs too.
        self.ir_version = max(self.model.ir_version, 4)
        self.initializers = {tensor.name: tensor for tensor in self.model.graph.initializer}
        self.sparse = {tensor.values.name: tensor for tensor in self.model.graph.sparse_initializer}
        self.live: dict[Var, Any] = {}
        self.guess = _LEAST_GUESS
        """The bytes assumed for a value whose shape is not known before it is computed."""

    def run(self, feeds: dict[Var, NDArray[Any]]) -> None:
        for var, array in feeds.items():
            self.recorder.keep(var, array)
            self.live[var] = array
        steps = list(_steps(self.program.global_block()))
        last_use = {var: at for at, step in enumerate(steps) for var in step.needs}
        start = 0
        while start < len(steps):
            stop, cost = start, 0
            while stop < len(steps) and cost < running.MEMORY_BUDGET:
                cost += self.cost(steps[stop])
                stop += 1
            self.run_stretch(steps[start:stop])
            needed = [var for var in self.live if last_use.get(var, -1) >= stop]
            self.live = {var: _detached(self.live[var]) for var in needed}
            start = stop

    def cost(self, step: _Step) -> int:
        held = [*step.writes, *(var for var in step.needs if var.role == "parameter")]
        return sum(self.guess if var.size is None else 4 * var.size for var in held if var)

    def run_stretch(self, steps: list[_Step]) -> None:
        outputs = [var for step in steps for var in step.writes if var]
        inputs = {var: self.live[var] for step in steps for var in step.needs if var in self.live}
        path = self.save(self.stretch_model(steps, inputs, outputs))
        try:
            values = self.execute(path, inputs)
        except Exception as error:
            named = _STEP_NAME.search(str(error))
            if named is None:
                raise NbvizError(
                    f"onnxruntime cannot run {self.program.name}: {_cause(error)}"
                ) from error
            at = int(named[1])
            if at:
                self.run_stretch(steps[:at])
            raise failure(self.program, steps[at].op, RuntimeError(_cause(error))) from error
        for var, value in zip(outputs, values, strict=True):
            self.live[var] = value
            if _is_runtime_tensor(value):
                array = _to_array(value)
                self.guess = max(self.guess, array.nbytes if var.size is None else 0)
                self.recorder.keep(var, array)
            else:
                self.recorder.explain([var], "it is not a tensor")

    def execute(self, path: Path | bytes, inputs: dict[Var, Any]) -> list[Any]:
        options = self.runtime.SessionOptions()
        options.graph_optimization_level = self.runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        session = self.runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        fed = {_name(var): self.ort_value(value) for var, value in inputs.items()}
        return list(session.run_with_ort_values(None, fed))

    def ort_value(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype.isbuiltin == 1 and value.dtype != object:
            return self.runtime.OrtValue.ortvalue_from_numpy(value)
        # Text and packed types such as int4 become runtime values only as a model's outputs.
        model = ModelProto(ir_version=self.ir_version, opset_import=self.model.opset_import)
        model.graph.name = "feed"
        model.graph.initializer.append(numpy_helper.from_array(value, "feed"))
        model.graph.output.add(name="feed")
        return self.execute(model.SerializeToString(), {})[0]

    def stretch_model(
        self, steps: list[_Step], inputs: dict[Var, Any], outputs: list[Var]
    ) -> ModelProto:
        model = ModelProto(ir_version=self.ir_version, functions=self.model.functions)
        imports = [entry for f in self.model.functions for entry in f.opset_import]
        by_domain = {entry.domain: entry for entry in (*imports, *self.model.opset_import)}
        model.opset_import.extend(by_domain.values())
        graph = model.graph
        graph.name = "stretch"
        branching = any(step.op.blocks for step in steps)
        for var, value in inputs.items():
            graph.input.add(name=_name(var), type=to_type(_fact_of(var, value, branching)))
        for var in outputs:
            graph.output.add(name=_name(var))
        for var in dict.fromkeys(var for step in steps for var in step.needs):
            if var.role == "value":
                continue
            if var.producer:
                graph.node.append(var.producer.origin[0].proto)
                graph.node[-1].name, graph.node[-1].output[:] = "", [_name(var)]
            elif var.name in self.initializers:
                graph.initializer.append(self.initializers[var.name])
            else:
                graph.sparse_initializer.append(self.sparse[var.name])
        for at, step in enumerate(steps):
            graph.node.append(step.node)
            node = graph.node[-1]
            node.name = f"nbviz.step.{at}"
            node.input[:], node.output[:] = map(_name, step.reads), map(_name, step.writes)
        return model

    def save(self, model: ModelProto) -> Path:
        """Write the model beside its weights, so the runtime opens no path that the model names."""
        # The runtime may still map the last stretch's file, so it must not be overwritten.
        (self.folder / "weights").unlink(missing_ok=True)
        with (self.folder / "weights").open("wb") as data:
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
                ("location", "weights"),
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


def _name(var: Var | None) -> str:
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


def _is_runtime_tensor(value: Any) -> bool:
    return not isinstance(value, np.ndarray) and value.has_value() and value.is_tensor()


def _detached(value: Any) -> Any:
    """A copy, since one output of the runtime keeps all the outputs of its run in memory."""
    return _to_array(value).copy() if _is_runtime_tensor(value) else value


def _to_array(value: Any) -> NDArray[Any]:
    element = value.element_type()
    if helper.tensor_dtype_to_np_dtype(element).isbuiltin == 1:
        return np.asarray(value.numpy())
    # The runtime has no numpy form for bfloat16, float8 and int4.
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return decode(np.frombuffer(raw, np.uint8), TensorProto(dims=value.shape(), data_type=element))


def _cause(error: Exception) -> str:
    message = _STEP_NAME.sub("this node", _STATUS.sub("", str(error)))
    return " ".join(_CPP_PLACE.sub("", message).split())
