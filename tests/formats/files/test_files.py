import gzip
import pickle
import shutil

import pytest

import nbviz
from nbviz.formats.paddle.desc import ProgramDesc
from tests.formats.files.samples import MODELS, params_bytes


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
        (b"name,score\n", "not a model of a known format"),
        (b"\x89PNG\r\n\x1a\n", "not a model of a known format"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b'{"layers": 12}', "not a model of a known format"),
        (b'{"base_code": 1}', "not a Paddle PIR program"),
        (b'{"program":' * 100_000, "nested too deeply"),
        (gzip.compress(b"x"), "unpack"),
        (params_bytes(), "weights only"),
        *[(pickle.dumps({"w": 1}, n), "pickle that holds no tensors") for n in (0, 2, 5)],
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
