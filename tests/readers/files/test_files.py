import gzip
import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper, parser

import nbviz
from nbviz.program import page_text
from nbviz.program.desc import ProgramDesc, TensorDesc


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


@pytest.mark.parametrize("suffix", MODELS)
def test_every_way_to_name_a_model_gives_the_same_program(tmp_path, monkeypatch, suffix):
    folder = tmp_path / "我的 models"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    path = folder / f"NET v1.5{suffix.upper()}"
    path.write_bytes(MODELS[suffix])
    path.with_suffix(".PDIPARAMS").write_bytes(params_bytes())
    (folder / "config.json").write_text("{}")
    (folder / f"._{path.name}").write_bytes(b"\0\5\26\7")
    misnamed = shutil.copy(path, tmp_path / "download")
    expected = nbviz.load(path).to_string(True)
    assert nbviz.load(misnamed).to_string(True) == expected
    for source in (str(path), folder, f"{folder}/", folder / "NET v1.5", "~/我的 models"):
        program = nbviz.load(source)
        assert program.to_string(True) == expected
        assert program.var("w").summary.min == 1


def test_a_program_whose_length_looks_like_a_brace_is_not_json(tmp_path):
    desc = ProgramDesc(blocks=[{"idx": 0, "parent_idx": -1, "ops": [{"type": "x" * 106}]}])
    assert desc.SerializeToString().startswith(b"\n{")
    (tmp_path / "m").write_bytes(desc.SerializeToString())
    assert len(nbviz.load(tmp_path / "m").ops) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"name,score\n", "not an ONNX model or a Paddle program"),
        (b"\x89PNG\r\n\x1a\n", "not an ONNX model or a Paddle program"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b'{"layers": 12}', "not a Paddle PIR program"),
        (b'{"base_code": 1}', "not a Paddle PIR program"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (gzip.compress(b"x"), "unpack"),
        (params_bytes(), "weights only"),
        *[(pickle.dumps({"w": 1}, n), r"pickle.*nbviz\.show\(model") for n in (0, 2, 5)],
        *[(data[: len(data) // 2], "truncated") for data in MODELS.values()],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(tmp_path, content, cause):
    path = tmp_path / ("model.pdparams" if "pickle" in cause else "model.onnx")
    path.write_bytes(content)
    with pytest.raises(nbviz.NbvizError, match=cause) as raised:
        nbviz.load(path)
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_pytorch_checkpoint_is_refused_as_a_pickle(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.bin", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    with pytest.raises(nbviz.NbvizError, match="pickle is never opened"):
        nbviz.load(tmp_path / "model.bin")


def test_paths_that_mean_no_model_or_several(tmp_path):
    with pytest.raises(nbviz.NbvizError, match="no such file"):
        nbviz.load(tmp_path / "gone" / "model.onnx")
    with pytest.raises(nbviz.NbvizError, match="the folder has no"):
        nbviz.load(tmp_path)
    for suffix in (".pdmodel", ".json"):
        (tmp_path / f"a{suffix}").write_bytes(MODELS[suffix])
    assert nbviz.load(tmp_path).format == "Paddle PIR"
    (tmp_path / "b.onnx").write_bytes(MODELS[".onnx"])
    with pytest.raises(nbviz.NbvizError, match=r"name one of a\.json, b\.onnx"):
        nbviz.load(tmp_path)


@pytest.mark.parametrize("suffix", MODELS)
def test_no_truncated_file_passes_for_a_whole_one(tmp_path, suffix):
    for length in range(0, len(MODELS[suffix]), 1 if suffix == ".pdmodel" else 7):
        (tmp_path / "m").write_bytes(MODELS[suffix][:length])
        with pytest.raises(nbviz.NbvizError):
            nbviz.load(tmp_path / "m")


@pytest.mark.parametrize("damaged", [*MODELS, ".pdiparams"])
@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_file_gives_a_sound_program_or_an_error(tmp_path_factory, damaged, edits):
    folder = tmp_path_factory.getbasetemp() / f"damaged{damaged}"
    folder.mkdir(exist_ok=True)
    suffix = damaged if damaged in MODELS else ".json"
    files = {suffix: bytearray(MODELS[suffix]), ".pdiparams": bytearray(params_bytes())}
    for position, byte in edits:
        files[damaged][position % len(files[damaged])] = byte
    for ending, data in files.items():
        (folder / f"m{ending}").write_bytes(data)
    try:
        program = nbviz.load(folder / f"m{suffix}")
    except nbviz.NbvizError:
        return
    assert "blocks {" in program.to_string(False) and "blocks {" in page_text(program, True)
    assert all(var.summary or var.absent for var in program.parameters)
