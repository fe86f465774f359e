"""A tiny model in each file format."""

import json

import numpy as np
from onnx import numpy_helper, parser

from nbviz.formats.paddle.desc import ProgramDesc, TensorDesc


def onnx_bytes():
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 13]>
        g (float[N, 20] x, bool c) => (z) <int64[2] s = {-1, 4}> {
            h = Gemm <alpha = 2.0> (x, w)  y = Reshape(h, s)
            z = If(c) <then_branch = t () => (a) { a = Concat <axis = 0> (y, y) },
                       else_branch = e () => (b) { b = Transpose <perm = [1, 0]> (y) }> }""")
    model.graph.initializer.append(numpy_helper.from_array(np.ones((20, 16), "float32"), "w"))
    return model.SerializeToString()


def desc_bytes():
    def var(name, **more):
        tensor = {"tensor": {"data_type": "FP32", "dims": [2]}}
        return {"name": name, "type": {"type": "DENSE_TENSOR", "dense_tensor": tensor}, **more}

    def op(kind, reads, writes, *attrs):
        inputs = [{"parameter": "X", "arguments": reads}]
        return {
            "type": kind,
            "inputs": inputs,
            "outputs": [{"parameter": "Out", "arguments": writes}],
            "attrs": attrs,
        }

    body = {"name": "sub_block", "type": "BLOCK", "block_idx": 1}
    col = {"name": "col", "type": "INT", "i": 0}
    ops = [op("feed", ["feed"], ["x"], col), op("while", ["x", "w"], ["x"], body)]
    top = {
        "idx": 0,
        "parent_idx": -1,
        "vars": [var("feed"), var("x"), var("w", persistable=True)],
        "ops": ops,
    }
    inner = {"idx": 1, "parent_idx": 0, "ops": [op("sum", ["x", "w"], ["x"])]}
    return ProgramDesc(blocks=[top, inner]).SerializeToString()


def pir_bytes():
    tensor = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [2], "NCHW", [], 0]}
    name = {"N": "name", "AT": {"#": "0.a_str", "D": "x"}}
    limit = {"N": "limit", "AT": {"#": "0.a_f32", "VD": "-INF"}}
    ops = [
        {"#": "p", "A": [0, 1, 1, "w"], "O": {"%": 1, "TT": tensor}, "OA": [1, 0, 1]},
        {"#": "1.data", "A": [name], "I": [], "O": [{"%": 2, "TT": tensor}]},
        {"#": "1.add", "A": [limit], "I": [{"%": 1}, {"%": 2}], "O": [{"%": 3, "TT": tensor}]},
    ]
    program = {"regions": [{"blocks": [{"args": [], "ops": ops}]}]}
    return json.dumps({"base_code": {"magic": "pir"}, "program": program}).encode()


def params_bytes():
    desc = TensorDesc(data_type="FP32", dims=[2]).SerializeToString()
    return bytes(16) + len(desc).to_bytes(4, "little") + desc + np.float32([1, 2]).tobytes()


MODELS = {".onnx": onnx_bytes(), ".pdmodel": desc_bytes(), ".json": pir_bytes()}
