"""A small transformer with random weights, to try nbviz without a model at hand."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from nbviz.formats.loading import load
from nbviz.ir import Program

WIDTH, VOCABULARY = 64, 256


def example_program() -> Program:
    return load(example_model())


def example_model(layers: int = 4) -> onnx.ModelProto:
    """An ONNX model from `tokens` and an additive attention `mask` to `logits`."""
    net = _Net()
    x = net.op("Gather", "embed", net.weight("embed.weight", VOCABULARY, WIDTH), "tokens")
    for layer in range(layers):
        scope = f"layer.{layer}"
        x = net.op("Add", scope, x, net.attention(f"{scope}/attention", x))
        x = net.op("Add", scope, x, net.mlp(f"{scope}/mlp", x))
    net.linear("head", net.norm("norm", x), WIDTH, VOCABULARY)
    net.nodes[-1].output[0] = "logits"

    declare = helper.make_tensor_value_info
    inputs = [
        declare("tokens", onnx.TensorProto.INT64, ["batch", 16]),
        declare("mask", onnx.TensorProto.FLOAT, [16, 16]),
    ]
    outputs = [declare("logits", onnx.TensorProto.FLOAT, ["batch", 16, VOCABULARY])]
    graph = helper.make_graph(net.nodes, "example", inputs, outputs, net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


class _Net:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self._random = np.random.default_rng(0)

    def op(self, op_type: str, scope: str, *inputs: str, **attrs: Any) -> str:
        name = f"/{scope}/{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [f"{name}_output_0"], name, **attrs))
        return str(self.nodes[-1].output[0])

    def weight(self, name: str, *shape: int, mean: float = 0) -> str:
        values = self._random.normal(mean, 0.1, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, name.replace("/", ".")))
        return str(self.weights[-1].name)

    def linear(self, scope: str, x: str, rows: int = WIDTH, columns: int = WIDTH) -> str:
        return self.op("MatMul", scope, x, self.weight(f"{scope}.weight", rows, columns))

    def norm(self, scope: str, x: str) -> str:
        scale = self.weight(f"{scope}.weight", WIDTH, mean=1)
        return self.op("LayerNormalization", scope, x, scale, self.weight(f"{scope}.bias", WIDTH))

    def attention(self, scope: str, x: str) -> str:
        x = self.norm(f"{scope}/norm", x)
        query, key, value = (self.linear(f"{scope}/{n}", x) for n in ("query", "key", "value"))
        scores = self.op("MatMul", scope, query, self.op("Transpose", scope, key, perm=[0, 2, 1]))
        weights = self.op("Softmax", scope, self.op("Add", scope, scores, "mask"), axis=-1)
        return self.linear(f"{scope}/out", self.op("MatMul", scope, weights, value))

    def mlp(self, scope: str, x: str) -> str:
        x = self.linear(f"{scope}/up", self.norm(f"{scope}/norm", x), WIDTH, 4 * WIDTH)
        return self.linear(f"{scope}/down", self.op("Gelu", scope, x), 4 * WIDTH, WIDTH)
