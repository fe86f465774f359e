"""Layers and `to_static` functions, converted to a PIR program by Paddle itself."""

from __future__ import annotations

import bisect
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import paddle
from paddle.jit.dy2static.convert_call_func import convert_call
from paddle.jit.dy2static.program_translator import StaticFunction

from nbviz.errors import NbvizError
from nbviz.formats.call import Call
from nbviz.formats.files.conventions import Scope, child_scope
from nbviz.formats.live.state import Snapshot
from nbviz.formats.live.tracing import callable_name, named_arguments, with_mapping_spread
from nbviz.formats.paddle import live
from nbviz.formats.paddle.executors import static_mode
from nbviz.formats.paddle.held_tensors import eager_ops_made_static
from nbviz.formats.paddle.live_pir import paired_ops, read_live_pir
from nbviz.ir import Program, Var
from nbviz.tensors import as_array
from nbviz.tensors.adapters import is_tensor
from nbviz.tensors.dtypes import dtype_named, kind_of


def is_convertible(source: object) -> bool:
    return isinstance(source, paddle.nn.Layer | StaticFunction)


def _static_function(source: object) -> Any:
    """The `to_static` function that the source is, or has as its `forward`."""
    function = source.forward if isinstance(source, paddle.nn.Layer) else source
    return function if isinstance(function, StaticFunction) else None


def _known_inputs(function: Any) -> tuple[Any, ...] | None:
    """The inputs that the function was declared with, or else last called with."""
    last_key = function._program_cache._recent_cache_key
    specs = (
        function._function_spec.input_spec
        or getattr(function, "last_call_input_spec", None)
        or (last_key and last_key.input_args_with_spec)
    )
    return tuple(specs) if specs else None


def load(source: Any) -> Program:
    function = _static_function(source)
    specs = function and _known_inputs(function)
    if not specs:
        raise NbvizError(
            f"to see {callable_name(source)}, pass example inputs: nbviz.show(model, inputs)"
        )
    program, _ = _convert(source, specs, {})
    program.runner = partial(trace, source)
    return program


def trace(source: Any, call: Call) -> Program:
    feeds: dict[str, Any] = {}
    weights = source.parameters() if call.converts and isinstance(source, paddle.nn.Layer) else []
    names = (str(weight.dtype).removeprefix("paddle.") for weight in weights)
    precisions = [dtype_named(name) for name in dict.fromkeys(names) if "float" in name]

    def describe(value: Any, path: str) -> Any:
        if not (
            is_tensor(value) if call.converts else isinstance(value, paddle.Tensor | np.ndarray)
        ):
            return value
        array = as_array(value)
        if precisions and kind_of(array.dtype) == "float" and array.dtype not in precisions:
            array = array.astype(precisions[0])
        feeds[path] = array
        return paddle.static.InputSpec(array.shape, array.dtype.name, path, stop_gradient=True)

    call = with_mapping_spread(_plain_function(source), call)
    arguments = named_arguments(_plain_function(source), call)
    specs = [_map_leaves(describe, value, name) for name, value in arguments.items()]
    by_name = dict(zip(call.kwargs, specs[len(call.args) :], strict=True))
    program, converted = _convert(source, tuple(specs[: len(call.args)]), by_name)
    return live.run_live(
        program, dataclasses.replace(call, args=(), kwargs=feeds), lambda: converted
    )


def _map_leaves(function: Callable[[Any, str], Any], value: Any, path: str) -> Any:
    """Apply `function` to each leaf of nested containers, with a path such as `out["a"][0]`."""
    if isinstance(value, dict):
        return {key: _map_leaves(function, each, f'{path}["{key}"]') for key, each in value.items()}
    if not isinstance(value, list | tuple):
        return function(value, path)
    members = [_map_leaves(function, each, f"{path}[{at}]") for at, each in enumerate(value)]
    return getattr(value, "_make", type(value))(members)


def _plain_function(source: Any) -> Any:
    function = _static_function(source)
    return function.dygraph_function if function else source.forward


def _convert(source: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Program, Any]:
    function = _plain_function(source)
    root = source if isinstance(source, paddle.nn.Layer) else getattr(function, "__self__", None)
    layers = root.sublayers(include_self=True) if isinstance(root, paddle.nn.Layer) else []
    name = callable_name(root if layers else function)
    target: Any = source if root is source else function

    def entry(args: Any, kwargs: Any) -> Any:
        # Called from here, the target may have any signature, and a layer's hooks run.
        return target(*args, **kwargs)

    with (
        Snapshot((paddle.nn.Layer,), (paddle.pir.Value,)) as snapshot,
        static_mode(pir=True),
        eager_ops_made_static(),
    ):
        # Conversion replaces `forward`, and runs the Python code of the layers.
        snapshot.note(target, args, kwargs)
        for layer in filter(_static_function, layers):
            # Paddle calls its own layers unconverted, and `to_static` cannot run in static mode.
            layer.forward = convert_call(layer.forward)
        scopes = _ScopeLog(root) if layers else None
        static = paddle.jit.to_static(entry, full_graph=True, backend=None)
        try:
            concrete, _ = static.get_concrete_program(args, kwargs)
        except Exception as error:
            raise NbvizError(f"Paddle cannot convert {name} to a program: {error}") from error
    converted = concrete.main_program
    program = read_live_pir(converted, name)
    program.notes += snapshot.notes
    variables: dict[int, Var] = {}
    for op, live_op in paired_ops(program.global_block(), converted.global_block()):
        for value, slot in zip(live_op.results(), op.outputs.values(), strict=True):
            variables.update((value.hash(), var) for var in slot)
    if scopes:
        scopes.apply(program, converted)
    # Paddle wraps a lone result in a list.
    outputs = concrete.outputs[0] if len(concrete.outputs or ()) == 1 else concrete.outputs

    def fetch(value: Any, path: str) -> None:
        if isinstance(value, paddle.pir.Value):
            var = variables[value.hash()]
            program.fetches.append(var)
            if var.name.startswith("%"):
                program.global_block().vars[path] = program.global_block().vars.pop(var.name)
                var.name = path

    _map_leaves(fetch, outputs, "out")
    # A layer from `jit.load` names its weights in its program without registering them.
    held = [tensor for layer in layers for tensor in layer._parameters.values()]
    tensors = {each.name: each for each in (*held, *concrete.parameters[0]) if each is not None}
    for var in (var for op in program.ops if op.type == "parameter" for var in op.output_vars):
        if var.role == "holder":
            continue
        tensor = tensors[var.name]
        var.stored, var.absent = partial(as_array, tensor), None
        var.trainable = not tensor.stop_gradient
        if not isinstance(tensor, paddle.base.framework.EagerParamBase):
            var.role = "buffer"
    program.parameters = [var for var in program.parameters if var.role == "parameter"]
    return program, converted


class _ScopeLog:
    """Which sublayer was running when each op was made. Paddle numbers ops as it makes them."""

    def __init__(self, root: Any) -> None:
        self.running: list[tuple[str, Scope]] = [("", ())]
        self.first_ids = [0]
        self.scopes: list[Scope] = [()]
        self.types: dict[Scope, str] = {(): type(root).__name__}
        for path, layer in root.named_sublayers():
            layer.register_forward_pre_hook(partial(self.enter, path))
            layer.register_forward_post_hook(self.leave)

    def enter(self, path: str, layer: Any, inputs: Any) -> None:
        outer_path, outer = self.running[-1]
        scope = child_scope(outer, outer_path, path)
        self.types[scope] = type(layer).__name__
        self.running.append((path, scope))
        self.mark()

    def leave(self, layer: Any, inputs: Any, outputs: Any) -> None:
        self.running.pop()
        self.mark()

    def mark(self) -> None:
        marker = paddle.full([], 0).get_defining_op()
        self.first_ids.append(marker.id())
        self.scopes.append(self.running[-1][1])
        marker.erase()

    def apply(self, program: Program, converted: Any) -> None:
        pairs = list(paired_ops(program.global_block(), converted.global_block()))
        for op, live_op in pairs:
            op.scope = self.scopes[bisect.bisect(self.first_ids, live_op.id()) - 1]
        for op, _ in reversed(pairs):
            for inner in (inner for body in op.blocks for inner in body.ops):
                inner.scope = inner.scope[len(op.scope) :]
        program.scope_types = self.types
