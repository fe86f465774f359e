"""Every damaged file ends in a drawing or an `NbvizError`."""

import copy
import io
import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

import nbviz
from nbviz.analysis import op_kind
from nbviz.errors import InvalidProgramError
from nbviz.example import example_model
from tests.formats.files.samples import MODELS, params_bytes
from tests.fuzzing import is_a_bug, try_seed, use


def saved_by(save):
    save(file := io.BytesIO(), np.arange(24.0).reshape(2, 3, 4))
    return file.getvalue()


FILES = {
    **{f"m{suffix}": data for suffix, data in MODELS.items()},
    "m.pdiparams": params_bytes(),
    "transformer.onnx": example_model(1).SerializeToString(),
    "m.npy": saved_by(np.save),
    "m.npz": saved_by(np.savez_compressed),
    "m.safetensors": safetensors.numpy.save({"a": np.ones((2, 3)), "b": np.arange(40, dtype="i1")}),
}


def check_seeds(original, seeds, folder):
    shutil.copytree(original.parent, folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    opened = []
    for seed in seeds:
        print("seed", seed)
        opened.append(try_seed(original, seed, folder))
    assert any(opened), "the damage is too crude to reach the outline"


@pytest.mark.thorough
@pytest.mark.parametrize("name", FILES)
def test_damaged_samples(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    for beside in ("m.json", "m.pdiparams") if name.endswith((".pdiparams", "json")) else ():
        (tmp_path / beside).write_bytes(FILES[beside])
    check_seeds(tmp_path / name, range(150), tmp_path.with_name(f"{tmp_path.name}-damaged"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pir_ifelse/model.json", "lac_gru_crf/__model__"])
def test_damaged_published_programs(name, corpus, tmp_path):
    check_seeds(corpus / name, range(100), tmp_path / "damaged")


def test_a_constant_of_absurd_size_is_drawn_and_compared_without_being_read(tmp_path):
    document = json.loads(MODELS[".json"])
    ops = document["program"]["regions"][0]["blocks"][0]["ops"]
    ops[1] |= {"#": "1.full", "A": [{"N": "value", "AT": {"#": "0.a_f32", "D": 1.0}}]}
    ops[1]["O"][0]["TT"]["D"][1] = [2**20, 2**20]
    (tmp_path / "a.json").write_text(json.dumps(document))
    ops[1]["A"][0]["AT"]["D"] = 2.0
    (tmp_path / "b.json").write_text(json.dumps(document))
    changed = nbviz.diff(tmp_path / "a.json", tmp_path / "b.json").changed
    (constant,) = nbviz.load(tmp_path / "a.json").ops[1].output_vars
    assert (constant.role, constant.size, constant.read) == ("constant", 2**40, None)
    assert [op.type for op in changed] == ["add"]
    assert not nbviz.diff(tmp_path / "a.json", tmp_path / "a.json").changes


def test_half_a_character_in_a_name_is_refused(tmp_path):
    (tmp_path / "m.json").write_bytes(MODELS[".json"].replace(b'"x"', rb'"\ud800"'))
    with pytest.raises(nbviz.NbvizError, match="not valid JSON"):
        nbviz.load(tmp_path / "m.json")


@pytest.mark.parametrize("suffix", MODELS)
@pytest.mark.parametrize("bug", [KeyError("slot"), InvalidProgramError("two producers")])
def test_a_readers_bug_is_not_blamed_on_the_file(suffix, bug, tmp_path, monkeypatch):
    def add(block, op):
        raise copy.copy(bug)

    (path := tmp_path / f"m{suffix}").write_bytes(MODELS[suffix])
    monkeypatch.setattr(nbviz.ir.Block, "add", add)
    with pytest.raises(type(bug), match="a bug in nbviz") as caught:
        use(path, tmp_path)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize(
    ("suffix", "sound", "broken", "cause"),
    [
        (".json", b'"TT"', b'"T"', "op 0 of a block has malformed"),
        (".json", b'"regions"', b'"rooms"', "it has no program"),
        (".pdmodel", b"feed", b"f\xd5ed", ".* is not UTF-8 text"),
    ],
)
def test_damage_is_named(suffix, sound, broken, cause, tmp_path):
    (path := tmp_path / f"m{suffix}").write_bytes(MODELS[suffix].replace(sound, broken))
    with pytest.raises(nbviz.NbvizError, match=f"it is damaged: {cause}"):
        nbviz.load(path)


def test_the_fuzzer_sees_a_bug_behind_a_refusal():
    with pytest.raises(AttributeError) as tripped:
        op_kind(None)
    refusal = nbviz.NbvizError("it is damaged")
    assert not is_a_bug(refusal)
    refusal.__cause__ = tripped.value
    assert is_a_bug(refusal)
