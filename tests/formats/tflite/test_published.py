"""MLPerf Tiny's models, against what LiteRT reads and computes."""

import json

import numpy as np
import pytest

import nbviz
from nbviz.analysis.cost import op_cost
from tests.formats.tflite.building import litert, results, save, unpacked

NAMES = [
    "kws_ref_model.tflite",
    "kws_ref_model_float32.tflite",
    "pretrainedResnet.tflite",
    "pretrainedResnet_quant.tflite",
    "str_ww_ref_model.tflite",
    "vww_96_int8.tflite",
]


@pytest.fixture
def folder(corpus):
    return corpus.parent / "tflite"


def picture():
    rows, columns = np.mgrid[:32, :32]
    waves = [np.sin(rows / 5), np.cos(columns / 3), np.sin((rows + columns) / 7)]
    return np.round(127.5 + 127 * np.stack(waves, -1))[None].astype(np.float32)


@pytest.mark.parametrize("name", NAMES)
def test_the_graph_and_each_weight_are_litert_s(folder, name):
    listed = json.loads((folder.parent / "expected.json").read_text())["tflite"]
    assert sorted(listed) == NAMES
    program = nbviz.load(folder / name)
    assert len(program.ops) == listed[name]["ops"]
    for found, key in ((program.feeds, "inputs"), (program.fetches, "outputs")):
        assert [[var.name, list(var.shape), var.dtype] for var in found] == listed[name][key]
    assert None not in [op_cost(op).flops for op in program.ops]

    for kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        layers = [op.scope for op in program.ops if op.type == kind]
        stem = kind.lower().replace("_2d", "2d")
        assert layers == [(f"{stem}_{at}".removesuffix("_0"),) for at in range(len(layers))]

    reference = litert.Interpreter(str(folder / name))
    tensors, ops = reference.get_tensor_details(), reference._get_ops_details()
    assert [op.type for op in program.ops] == [op["op_name"] for op in ops]
    weights = set()
    for op, theirs in zip(program.ops, ops, strict=True):
        for var, index in zip(op.input_vars, theirs["inputs"], strict=True):
            assert (var.name, var.shape) == (tensors[index]["name"], tuple(tensors[index]["shape"]))
            if var.role != "value":
                stored = reference.get_tensor(index)
                assert var.read().dtype == stored.dtype
                np.testing.assert_array_equal(var.read(), stored)
                weights |= set() if op.type == "RESHAPE" else {var}
    assert weights == set(program.parameters)


@pytest.mark.parametrize("name", ["pretrainedResnet_quant.tflite", "kws_ref_model_float32.tflite"])
def test_each_traced_value_is_what_a_run_gives_as_an_output(folder, name, tmp_path):
    feed = nbviz.load(folder / name).feeds[0]
    x = np.random.default_rng(0).integers(-100, 100, feed.shape).astype(feed.dtype)
    model = unpacked(folder / name)
    model.subgraphs[0].outputs = [op.outputs[0] for op in model.subgraphs[0].operators]
    expected = results(save(model, tmp_path / name), x)
    traced = nbviz.trace(folder / name, x, values="full")
    for op, array in zip(traced.ops, expected, strict=True):
        np.testing.assert_array_equal(op.output_vars[0].read(), array)
    np.testing.assert_array_equal(traced.fetches[0].read(), results(folder / name, x)[0])


def test_the_int8_resnet_stands_for_the_numbers_of_the_float_one(folder):
    exact, rounded = (
        nbviz.trace(folder / f"pretrainedResnet{end}.tflite", picture(), values="full")
        for end in ("", "_quant")
    )
    # Keras's count, less a scale and a shift that are folded into each of 240 channels.
    assert sum(var.size for var in rounded.parameters) == 78_666 - 4 * 240
    assert rounded.ops[0].attrs["fused_activation_function"] == "RELU"
    scopes = [".".join(op.scope) for op in rounded.ops]
    assert scopes[:4] == ["conv2d", "conv2d_1", "conv2d_2", "add"]
    assert scopes == [".".join(op.scope) for op in exact.ops]
    for one, other in zip(exact.ops[:-1], rounded.ops[:-1], strict=True):
        for var, codes in zip(one.input_vars, other.input_vars, strict=True):
            if var.role != "constant":
                error = np.linalg.norm(codes.dequantized.read() - var.read())
                assert error < (0.02 if var.role == "parameter" else 0.2) * np.linalg.norm(
                    var.read()
                )


def test_the_diff_ranks_the_int8_resnet_by_layer(folder):
    paths = [folder / f"pretrainedResnet{end}.tflite" for end in ("", "_quant")]
    found = nbviz.diff(*paths, picture())
    exact, rounded = (nbviz.trace(path, picture(), values="full") for path in paths)
    rows = {row["scope"]: row for row in found.errors().rows}
    assert found.coverage == 1
    for one, other in zip(exact.ops[:-1], rounded.ops[:-1], strict=True):
        before, after = one.output_vars[0].read(), other.output_vars[0].dequantized.read()
        error = np.linalg.norm(after - before) / np.linalg.norm(before)
        assert rows[one.scope[0]]["relative"] == pytest.approx(error, rel=1e-3)
    added = [row["added"] for row in found.errors().rows]
    assert added == sorted(added, reverse=True)
