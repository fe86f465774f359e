"""Generated programs that are hard to draw."""

import random

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import nbviz

TYPES = ["conv2d", "relu", "add", "matmul", "softmax", "reshape", "layer_norm", "mul"]


def transformer(layers, *, named=True):
    """An ONNX model of 40 nodes a layer, in which one computed mask feeds every layer."""
    nodes, weights = [], [numpy_helper.from_array(np.float32(2), "two")]

    def op(op_type, scope, *inputs, **attrs):
        out = f"v{len(nodes)}"
        name = f"/{scope}/{op_type}_{len(nodes)}" if named and scope else ""
        nodes.append(helper.make_node(op_type, inputs, [out], name, **attrs))
        return out

    def weight(*shape):
        name = f"w{len(weights)}"
        weights.append(numpy_helper.from_array(np.full(shape, 0.1, np.float32), name))
        return name

    def linear(scope, x):
        return op("Add", scope, op("MatMul", scope, x, weight(8, 8)), weight(8))

    def norm(scope, x):
        centred = op("Sub", scope, x, op("ReduceMean", scope, x, axes=[-1]))
        variance = op("ReduceMean", scope, op("Pow", scope, centred, "two"), axes=[-1])
        scaled = op("Div", scope, centred, op("Sqrt", scope, op("Add", scope, variance, "two")))
        return op("Add", scope, op("Mul", scope, scaled, weight(8)), weight(8))

    x, mask = "x", op("Neg", "", "mask")
    for layer in range(layers):
        block = f"encoder/layer.{layer}"
        attention, mlp = f"{block}/attention", f"{block}/mlp"
        normed = norm(f"{block}/norm1", x)
        q, k, v = (linear(f"{attention}/{name}", normed) for name in "qkv")
        scores = op(
            "Div", attention, op("MatMul", attention, q, op("Transpose", attention, k)), "two"
        )
        mixed = op(
            "MatMul", attention, op("Softmax", attention, op("Add", attention, scores, mask)), v
        )
        x = op("Add", block, x, linear(f"{attention}/out", mixed))
        hidden = linear(f"{mlp}/up", norm(f"{block}/norm2", x))
        x = op(
            "Add",
            block,
            x,
            linear(f"{mlp}/down", op("Mul", mlp, hidden, op("Sigmoid", mlp, hidden))),
        )
    return _model(nodes, {"x": [4, 8], "mask": [4, 4]}, x, weights)


def chain(length, *, seed=None):
    """An ONNX chain with no names: all `Relu`, or a random mix if there is a seed."""
    types = ["Relu"] if seed is None else ["Relu", "Sigmoid", "Tanh", "Neg", "Exp", "Abs"]
    choices = random.Random(seed).choices(types, k=length)
    nodes = [helper.make_node(t, [f"v{i}"], [f"v{i + 1}"]) for i, t in enumerate(choices)]
    return _model(nodes, {"v0": [4, 8]}, f"v{length}", [])


def irregular(length, *, seed=0):
    """An ONNX model with no names and no repeats, whose skips are of every length."""
    rng, nodes, weights = random.Random(seed), [], []
    for at in range(length):
        op_type = rng.choice(["Relu", "Sigmoid", "Tanh", "Softmax", "MatMul", "Add", "Mul"])
        reads = [f"v{at}"]
        if op_type == "MatMul":
            reads.append(f"w{at}")
            weights.append(numpy_helper.from_array(np.eye(8, dtype="f4") * rng.random(), reads[1]))
        elif op_type in ("Add", "Mul"):
            reads.append(f"v{max(0, at - int(rng.paretovariate(0.8)))}")
        nodes.append(helper.make_node(op_type, reads, [f"v{at + 1}"]))
    return _model(nodes, {"v0": [4, 8]}, f"v{length}", weights)


def _model(nodes, inputs, output, weights):
    def declare(name, shape):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    declared = [declare(name, shape) for name, shape in inputs.items()]
    graph = helper.make_graph(nodes, "generated", declared, [declare(output, [4, 8])], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def tangle(seed, size):
    """Skips, re-entered scopes, repeats, shared masks, shape arithmetic and nested bodies."""
    rng = random.Random(seed)
    program = nbviz.Program(f"tangle {seed}")
    top = program.global_block()
    program.feeds += [top.create_var(f"in{i}", [2, 8], "float32") for i in range(rng.randint(1, 9))]
    names = (f"v{i}" for i in range(10**9))

    def fill(block, visible, count, depth):
        scope, shapes = (), []

        def emit(op_type, reads, blocks=()):
            writes = [
                block.create_var(next(names), [2, 8], "float32")
                for _ in range(1 + (rng.random() < 0.1))
            ]
            block.append_op(op_type, reads, writes, scope=scope, blocks=blocks)
            visible.extend(writes)

        while len(block.ops) < count:
            if rng.random() < 0.25:
                scope = (*scope[: rng.randint(0, 2)], *rng.sample("abc", rng.randint(0, 2)))
            luck = rng.random()
            reads = [rng.choice(visible[-3:]), *rng.choices(visible, k=rng.choice([0, 0, 0, 1, 2]))]
            if luck < 0.04:
                motif = rng.choices(TYPES, k=rng.randint(1, 4))
                for op_type in motif * rng.randint(2, 9):
                    emit(op_type, [visible[-1], *visible[:1] * (op_type == "add")])
            elif luck < 0.07 and depth < 2:
                bodies = [program.create_block(block) for _ in range(rng.randint(1, 2))]
                for body in bodies:
                    body.args = [body.create_var(next(names)) for _ in range(rng.randint(0, 2))]
                    body.results = fill(body, visible + body.args, rng.randint(0, 8), depth + 1)
                emit(rng.choice(["while", "if", "call"]), reads, bodies)
            elif luck < 0.13:
                shapes.append(block.create_var(next(names), [2], "int64"))
                block.append_op("shape", reads[0], shapes[-1], scope=scope)
            elif luck < 0.3:
                weight = block.create_var(next(names), [8, 8], "float32", role="parameter")
                emit("matmul", [*reads[: rng.random() < 0.8], weight])
            else:
                emit(rng.choice(TYPES), reads + shapes[-1:] * (rng.random() < 0.2))
        return visible[-1:]

    program.fetches += fill(top, list(program.feeds), size, 0)
    return program


tangles = st.builds(tangle, st.integers(0, 10**6), st.integers(0, 250))
