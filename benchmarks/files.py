"""Time reading ONNX files beside `onnx.load` with ONNX's own shape inference.

python benchmarks/files.py [MODEL.onnx ...]
"""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import nbviz


def layered_model(layers, width):
    nodes, weights = [], []
    for n in range(layers):
        scope = f"/layers.{n}"
        weights.append(numpy_helper.from_array(np.ones((width, width), "float32"), f"w{n}"))
        nodes += [
            helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"a{n}"], f"{scope}/fc/MatMul"),
            helper.make_node("Relu", [f"a{n}"], [f"b{n}"], f"{scope}/act/Relu"),
            helper.make_node("Softmax", [f"b{n}"], [f"c{n}"], f"{scope}/Softmax", axis=-1),
            helper.make_node("Add", [f"c{n}", f"x{n}"], [f"x{n + 1}"], f"{scope}/Add"),
        ]
    feed = helper.make_tensor_value_info("x0", TensorProto.FLOAT, ["batch", width])
    fetch = helper.make_empty_tensor_value_info(f"x{layers}")
    return helper.make_model(helper.make_graph(nodes, "layers", [feed], [fetch], weights))


def with_onnx(path):
    onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True)


def best_seconds(function, *args):
    return min(timeit.repeat(partial(function, *args), number=1, repeat=3))


def report(path):
    program = nbviz.load(path)
    ours, theirs = best_seconds(nbviz.load, path), best_seconds(with_onnx, path)
    print(
        f"{path.name}: {len(program.ops):,} ops, load {ours:.3f} s, onnx {theirs:.3f} s"
        f" ({theirs / ours:.2f}× ours), to_string {best_seconds(program.to_string, True):.3f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for layers, width in ((50, 1024), (5_000, 32), (25_000, 32)):
            generated = Path(folder, f"{layers} layers of {width}.onnx")
            onnx.save(layered_model(layers, width), generated)
            report(generated)
    for given in sys.argv[1:]:
        report(Path(given))
