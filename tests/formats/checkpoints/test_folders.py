"""Hugging Face folders, their shards and their adapters."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import save_file

import nbviz
from nbviz.hosts.cli import main
from nbviz.scene import Scene
from nbviz.scene.first_view import first_view
from tests.formats.files.samples import MODELS

LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
CONFIG = {"architectures": ["Tiny"], "model_type": "tiny", "rope": {"theta": 1e4}}
MODULES = ("input_layernorm", "self_attn.q_proj", "self_attn.o_proj", "mlp.up_proj")
NAMES = [
    "model.embed_tokens.weight",
    *(f"model.layers.{at}.{module}.weight" for at in range(12) for module in MODULES),
    "model.norm.weight",
    "lm_head.weight",
]
WEIGHTS = {name: np.full((2, 3), at, np.float32) for at, name in enumerate(NAMES)}
SHARDS = [f"model-0000{at}-of-00003.safetensors" for at in (1, 2, 3)]
INDEX = "model.safetensors.index.json"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "tiny").mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG | {"_name_or_path": "/home/ada/tiny"}))
    homes = {name: SHARDS[at // 20] for at, name in enumerate(NAMES)}
    for shard in SHARDS:
        save_file({name: WEIGHTS[name] for name in NAMES if homes[name] == shard}, folder / shard)
    (folder / INDEX).write_text(json.dumps({"weight_map": homes}))
    return folder


def values(program):
    return {var.name: var.summary and var.summary.max for var in program.parameters}


def test_every_way_to_name_it_gives_the_tree_in_its_usual_order(folder):
    (folder / "training_args.bin").write_bytes(b"\x80\x02N.")
    (folder / "tf_model.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    for source in (folder, folder / "config.json", folder / INDEX):
        program = nbviz.load(source)
        assert list(values(program).items()) == [(name, at) for at, name in enumerate(NAMES)]
        assert (program.name, program.format) == ("Tiny", "safetensors in 3 shards")
        assert program.ops[0].attrs == {
            "architectures": ["Tiny"],
            "model_type": "tiny",
            "rope.theta": 1e4,
        }
        assert nbviz.tensor(source)["model.layers.1"]["mlp.up_proj.weight"].summary.max == 8
    assert program.ops[3].scope == ("model", "layers.0", "self_attn", "q_proj")
    assert [node.copies for node in Scene(program).outline.nodes if node.form == "repeat"] == [12]
    assert len(nbviz.load(folder / SHARDS[2]).parameters) == 11
    nbviz.check_format(folder)
    nbviz.check_format(folder / SHARDS[2])
    (folder / INDEX).unlink()
    assert values(nbviz.load(folder)) == values(program)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda shard: shard.unlink(), "is missing"),
        (lambda shard: shard.write_text(LFS), "Git LFS pointer"),
        (lambda shard: shard.write_bytes(shard.read_bytes()[:-9]), "truncated"),
        (lambda shard: save_file({}, shard), "does not hold what the index says"),
    ],
)
def test_a_bad_shard_leaves_its_weights_absent_and_the_rest_draws(folder, spoil, reason):
    spoil(folder / SHARDS[1])
    program = nbviz.load(folder)
    assert values(program) == {n: None if 20 <= at < 40 else at for at, n in enumerate(NAMES)}
    assert reason in program.parameters[20].absent and SHARDS[1] in program.parameters[20].absent
    page = nbviz.report(folder, folder / "report.html").read_text()
    assert "No values for 20 of 51 weights" in page and str(folder) not in page
    assert reason in repr(nbviz.tensor(folder))


def test_shard_names_stay_inside_the_folder(folder):
    save_file({"w": np.ones(2)}, secret := folder.parent / "secret.safetensors")
    (folder / "link.safetensors").symlink_to(secret)
    for name in ("../secret.safetensors", str(secret), "link.safetensors", "a\0b"):
        (folder / INDEX).write_text(json.dumps({"weight_map": {"w": name}}))
        (weight,) = nbviz.load(folder).parameters
        assert weight.read is None and "outside the model's folder" in weight.absent


def test_the_links_of_a_hub_cache_are_followed(folder, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for at, file in enumerate(list(folder.iterdir())):
        (snapshot / file.name).symlink_to(file.rename(folder / f"blob{at}"))
    assert list(values(nbviz.load(snapshot)).values()) == list(range(len(NAMES)))


def test_a_config_and_its_weights_each_draw_without_the_other(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG), "utf-16")
    assert "no weights" in nbviz.load(tmp_path).notes[0]
    (tmp_path / "model.safetensors").write_text(LFS)
    assert "git lfs pull" in nbviz.load(tmp_path).notes[0]
    with pytest.raises(nbviz.NbvizError, match="git lfs pull"):
        nbviz.tensor(tmp_path)
    save_file(WEIGHTS, tmp_path / "model.safetensors")
    assert nbviz.load(tmp_path / "model.safetensors").name == "Tiny"
    for broken in ("{", "[" * 5000, '{"a":' * 99 + "1" + "}" * 99, '{"a": "\\ud800"}'):
        (tmp_path / "config.json").write_text(broken)
        program = nbviz.load(tmp_path)
        assert len(program.parameters) == 51 and "config.json is left out" in program.notes[0]


def test_a_graph_in_the_folder_comes_before_its_weights(folder):
    (folder / "model.onnx").write_bytes(MODELS[".onnx"])
    assert nbviz.load(folder).format.startswith("ONNX")
    assert nbviz.load(folder / "config.json").name == "Tiny"


def test_a_lora_adapter(tmp_path):
    stem = "base_model.model.layers.{}.q_proj.lora_{}.weight"
    weights = {stem.format(at, side): np.ones((2, 4), "f4") for at in range(6) for side in "AB"}
    save_file(weights, tmp_path / "adapter_model.safetensors")
    (tmp_path / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 2}')
    for source in (tmp_path, tmp_path / "adapter_model.safetensors"):
        program = nbviz.load(source)
        assert (program.name, program.ops[0].attrs["r"]) == ("LoRA adapter", 2)
        assert list(values(program)) == list(weights)
    with pytest.raises(nbviz.NbvizError, match="trace the model that it adapts"):
        nbviz.trace(tmp_path)


def test_a_pipeline_holds_the_models_of_its_folders(folder):
    index = {"_class_name": "Painter", "tiny": ["a", "b"], "scheduler": ["a", "b"]}
    (folder.parent / "model_index.json").write_text(json.dumps(index))
    program = nbviz.load(folder.parent)
    assert (program.name, list(values(program))) == ("Painter", [f"tiny.{n}" for n in NAMES])


def test_a_diff_names_the_changed_weight_and_setting(folder, tmp_path):
    save_file(WEIGHTS | {NAMES[6]: WEIGHTS[NAMES[6]] * 2}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"rope": {"theta": 5e5}}))
    found = nbviz.diff(folder, tmp_path)
    assert [op.name or op.type for op in found.changed] == ["config", NAMES[6][: -len(".weight")]]
    assert not found.added and not found.removed


def test_the_command_line(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert CliRunner().invoke(main, ["tiny"]).output == "tiny.html\n"
    assert "data-scene" in (folder.parent / "tiny.html").read_text()
    assert "lm_head.weight: float32 2×3" in CliRunner().invoke(main, ["tiny", "--text"]).output
    refused = CliRunner().invoke(main, [f"tiny/{SHARDS[0]}", "--trace"])
    assert refused.exit_code == 1 and "holds weights only" in refused.output


@pytest.mark.slow
def test_a_thousand_experts_stay_readable(tmp_path):
    names = [
        f"mlp.experts.{at}.{side}_proj.weight" for at in range(1000) for side in ("up", "down")
    ]
    weights = dict.fromkeys(names, np.ones((2, 2), "f4"))
    weights["mlp.experts.777.up_proj.weight"] = np.full((2, 2), np.nan, "f4")
    save_file(weights, tmp_path / "m.safetensors")
    scene = Scene(nbviz.load(tmp_path / "m.safetensors"))
    assert max(len(node.children) for node in scene.outline.nodes) <= 22
    assert sum(len(node.children) for node in first_view(scene)) < 40
    shown = nbviz.tensor(tmp_path / "m.safetensors")._repr_mimebundle_()
    assert shown["text/html"].count("<tr") < 100 and len(shown["text/plain"].splitlines()) < 100
    for form in shown.values():
        assert "777" in form and "4 NaN" in form and "983 more" in form and "31.2 KiB" in form


def test_a_huge_file_is_drawn_and_listed_without_being_read(tmp_path):
    size = 2**32
    header = {
        f"layers.{at}.weight": {
            "dtype": "U8",
            "shape": [2**16, 2**16],
            "data_offsets": [at * size, (at + 1) * size],
        }
        for at in range(32)
    }
    text = json.dumps(header).encode()
    with (tmp_path / "m.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + 32 * size)
    program = nbviz.load(tmp_path / "m.safetensors")
    nbviz.show(program).save(tmp_path / "m.html")
    assert not any(var.is_summarized for var in program.parameters)
    text = repr(nbviz.tensor(tmp_path))
    assert "128 GiB" in text and "32 of the tensors were not read" in text
