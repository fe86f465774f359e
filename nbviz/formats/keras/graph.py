"""Each call of a layer as an op. A nested model is a scope, written out for each of its calls."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.files.conventions import Scope
from nbviz.formats.files.damage import damaged
from nbviz.formats.files.documents import text
from nbviz.formats.keras import attributes, shapes
from nbviz.formats.keras.config import Call, Layer, Ref, refs
from nbviz.formats.keras.dialect import DIALECT
from nbviz.ir import Op, Program, Var

MAX_CALLS = 100_000
MOST_OUTPUTS = 4096
BATCH = "batch"
_ATTENTION_SLOTS = ("query", "value", "key", "attention_mask")

Key = tuple[str, int]
"""A layer's name, and the number of its call."""


def build(model: Layer, name: str, format: str) -> Program:
    program = Program(name, format=format, dialect=DIALECT)
    program.scope_types[()] = model.type
    program.fetches = _Builder(program).model(model, None, ())
    return program


class _Builder:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._block = program.global_block()
        self._names: Counter[str] = Counter()
        self._listed: set[Var] = set()
        self._calls = 0

    def model(self, model: Layer, given: list[Var] | None, scope: Scope) -> list[Var]:
        """With nothing `given`, its inputs are the program's."""
        if model.weights:
            op = Op(model.type, scope=scope, name=model.name)
            self._add_weights(op, model)
            self._block.add(op)
        if model.inputs is None:
            return self._sequential(model, given, scope)
        return self._functional(model, given, scope)

    def _sequential(self, model: Layer, given: list[Var] | None, scope: Scope) -> list[Var]:
        layers = model.layers or []
        values = [self._feed(layers[0] if layers else model, model)] if given is None else given
        for layer in layers:
            if layer.type != "InputLayer":
                if len(values) == 1 and values[0].shape is None:
                    values[0].shape = shapes.declared(layer.input_shape)
                values = self._call(layer, {"inputs": values}, {}, 1, scope)
        return values

    def _functional(self, model: Layer, given: list[Var] | None, scope: Scope) -> list[Var]:
        layers = {layer.name: layer for layer in model.layers or ()}
        wiring, inputs = _Wiring(model, layers), model.inputs or []
        if unknown := [ref.layer for ref in inputs if ref.layer not in layers]:
            raise damaged(f"{model.name!r} has no input {unknown[0]!r}")
        given = [self._feed(layers[ref.layer], model) for ref in inputs] if given is None else given
        values = {(ref.layer, 0): [var] for ref, var in zip(inputs, given, strict=False)}

        def value(ref: Ref, key: Key) -> Var:
            if not 0 <= ref.output < len(values.get(key, ())):
                raise damaged(f"{model.name!r} reads an output that {ref.layer!r} does not give")
            var = values[key][ref.output]
            if ref.shape is not None:
                shapes.complete(var, ref.shape, ref.dtype)
            return var

        for key in wiring.in_running_order():
            layer = layers[key[0]]
            slots, settings = _arguments(layer, layer.calls[key[1]])
            operands = {
                slot: [value(r, wiring.key(r)) for r in each] for slot, each in slots.items()
            }
            values[key] = self._call(layer, operands, settings, wiring.outputs[key], scope)
        return [value(ref, wiring.key(ref)) for ref in model.outputs]

    def _feed(self, layer: Layer, model: Layer) -> Var:
        config = layer.config
        given = config.get("batch_shape") or config.get("batch_input_shape") or model.input_shape
        shape = shapes.declared(
            attributes.plain("", given or model.config.get("build_input_shape"))
        )
        if shape and shape[0] is None:
            shape = (BATCH, *shape[1:])
        name = layer.name if layer.type == "InputLayer" else "input"
        var = self._block.vars[name] = Var(self._unique(name), shape, attributes.policy(layer))
        if layer.type != "InputLayer":
            var.dtype = None if layer.type == "Embedding" else attributes.compute_dtype(layer)
        self._program.feeds.append(var)
        return var

    def _call(
        self,
        layer: Layer,
        operands: dict[str, list[Var]],
        settings: dict[str, Any],
        count: int,
        outer: Scope,
    ) -> list[Var]:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise NbvizError(f"it calls layers over {MAX_CALLS:,} times")
        scope = (*outer, layer.name)
        self._program.scope_types[scope] = layer.type
        if layer.layers is not None:
            return self.model(layer, next(iter(operands.values()), []), scope)
        attrs = attributes.attributes(layer) | settings
        op = Op(attributes.op_type(layer), operands, attrs=attrs, scope=scope, name=layer.name)
        self._add_weights(op, layer)
        results = shapes.infer(op, attributes.compute_dtype(layer))
        results += [(None, None)] * (count - len(results))
        name = ".".join(scope)
        names = [name] if len(results) == 1 else [f"{name}[{at}]" for at in range(len(results))]
        op.outputs["outputs"] = [
            Var(self._unique(each), *result) for each, result in zip(names, results, strict=True)
        ]
        return self._block.add(op).output_vars

    def _add_weights(self, op: Op, layer: Layer) -> None:
        for slot, var in layer.weights.items():
            op.inputs.setdefault(slot, []).append(var)
            if var not in self._listed:
                self._listed.add(var)
                var.name = self._unique(".".join((*op.scope, slot)))
                self._block.vars[var.name] = var
                if var.role == "parameter":
                    var.trainable = layer.config.get("trainable") is not False
                    self._program.parameters.append(var)

    def _unique(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name} ({self._names[name]})"


class _Wiring:
    """Which call each reference means, and the order of the calls."""

    def __init__(self, model: Layer, layers: dict[str, Layer]) -> None:
        self._model, self._layers = model, layers
        self._reads = {
            (layer.name, number): list(refs([call.args, call.kwargs]))
            for layer in layers.values()
            for number, call in enumerate(layer.calls)
        }
        every = [*model.outputs, *(ref for found in self._reads.values() for ref in found)]
        self._from_zero = {ref.layer for ref in every if ref.call == 0 and ref.shape is None}
        self.outputs: dict[Key, int] = defaultdict(lambda: 1)
        for ref in every:
            key = self.key(ref)
            self.outputs[key] = max(self.outputs[key], min(ref.output + 1, MOST_OUTPUTS))

    def key(self, ref: Ref) -> Key:
        """But for Keras 3's tensors, a nested model may count its own making as its first call."""
        layer = self._layers.get(ref.layer)
        is_model = layer is not None and layer.layers is not None and ref.shape is None
        is_keras_3 = any(each.shape is not None for each in self._reads.get((ref.layer, 0), ()))
        if is_model and is_keras_3:
            return ref.layer, ref.call - (layer is not None and layer.inputs is not None)
        return ref.layer, ref.call - (is_model and ref.layer not in self._from_zero)

    def in_running_order(self) -> list[Key]:
        """The config's own order, wherever that can run."""
        places = {key: place for place, key in enumerate(self._reads)}
        needs = {
            key: set(map(self.key, found)) & places.keys() for key, found in self._reads.items()
        }
        sorter = TopologicalSorter(needs)
        try:
            sorter.prepare()
        except CycleError as error:
            raise NbvizError(f"the graph has a cycle through {error.args[1][0][0]!r}") from None
        ready: list[tuple[int, Key]] = []
        order = []
        while sorter.is_active():
            for key in sorter.get_ready():
                heapq.heappush(ready, (places[key], key))
            order.append(heapq.heappop(ready)[1])
            sorter.done(order[-1])
        return order


def _arguments(layer: Layer, call: Call) -> tuple[dict[str, list[Ref]], dict[str, Any]]:
    """The tensors by slot, and the other arguments as attributes."""
    has_heads = layer.type in ("MultiHeadAttention", "GroupedQueryAttention", "GroupQueryAttention")
    names = list(_ATTENTION_SLOTS if has_heads else ("inputs", "other"))
    names += [f"arg{at}" for at in range(len(names), len(call.args))]
    slots, settings = {}, {}
    for name, value in [*zip(names, call.args, strict=False), *call.kwargs.items()]:
        if tensors := list(refs(value)):
            slots[text(name)] = tensors
        is_only_tensors = all(isinstance(m, Ref) or m is None for m in _members(value))
        if not is_only_tensors:
            settings[text(name)] = attributes.plain(name, value)
    return slots, settings


def _members(value: Any) -> list[Any]:
    if isinstance(value, dict) and "class_name" not in value:
        return list(value.values())
    return value if isinstance(value, list) else [value]
