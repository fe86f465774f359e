"""Each parser of checkpoints ends in a drawing or an `NbvizError`, whatever the damage."""

import io
import json
import os
import pickle
import pickletools
import random
import zipfile

import gguf
import numpy as np
import pytest
import safetensors.numpy
import torch

import nbviz
from tests.formats.checkpoints.test_pytorch import write_tar
from tests.fuzzing import damage_bytes, damage_json, damage_list, damaged, is_a_bug, use

SEEDS = int(os.environ.get("NBVIZ_SEEDS", "40"))
ODD_OPCODES = [b"N", b"]", b"}", b")", b"\x88", b"K\0", b"J\xff\xff\xff\xff", b"J\xff\xff\xff\x7f"]


def training_state():
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.eye(2)).sum().backward()
    optimizer.step()
    x = torch.eye(3)
    odd = [x.to_sparse(), x.to_sparse_csr(), x.to(torch.float8_e5m2), model[0], np.eye(2)]
    odd.append(torch.quantize_per_channel(x, x[0] + 1, torch.arange(3), 0, torch.qint8))
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "odd": odd}


def write_gguf(path):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["a", "b"])
    blocks = gguf.quantize(np.ones((2, 32), "f4"), kind := gguf.GGMLQuantizationType.Q4_0)
    writer.add_tensor("blk.0.w", blocks, raw_dtype=kind)
    writer.add_tensor("norm", np.ones(2, "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_folder(path):
    weights = {"a.0.weight": np.ones((2, 2)), "a.1.bias": np.ones(2)}
    safetensors.numpy.save_file(weights, path.with_name("part.safetensors"), {"by": "hand"})
    config = {"model_type": "t", "architectures": [], "quantization_config": {"quant_method": ""}}
    path.with_name("config.json").write_text(json.dumps(config))
    index = {"weight_map": dict.fromkeys(weights, "part.safetensors")}
    path.with_name("model.safetensors.index.json").write_text(json.dumps(index))


def write_paddles(path):
    record = {"w": {"OriginShape": (2,), "slices": ["w@@.0"]}}
    arrays = {"w@@.0": np.ones(2), "b": np.ones((30, 30), "u2"), "lr": np.float32(1)}
    path.write_bytes(pickle.dumps({**arrays, "UnpackBigParamInfor@@": record}, 2))


WRITERS = {
    "zipped.pt": lambda path: torch.save(training_state(), path),
    "older.pt": lambda path: torch.save(
        training_state(), path, _use_new_zipfile_serialization=False
    ),
    "dumped.pkl": lambda path: path.write_bytes(pickle.dumps({"w": torch.ones(2)})),
    "m.pdparams": write_paddles,
    "first.pth": write_tar,
    "m.gguf": write_gguf,
    "part.safetensors": write_folder,
    "config.json": write_folder,
    "model.safetensors.index.json": write_folder,
}


def damage_pickle(data, rng):
    """Swap an instruction for one of its kind or for an odd value, which keeps the stack sound."""
    stream, steps = io.BytesIO(data), []
    for _ in range(4 if data[2:4] == b"\x8a\n" else 1):  # The older layout has a preamble.
        steps += [(opcode, at) for opcode, _, at in pickletools.genops(stream)]
    ends = [*(at for _, at in steps[1:]), stream.tell()]
    parts = [data[at:end] for (_, at), end in zip(steps, ends, strict=True)]
    pushes = [at for at, (op, _) in enumerate(steps) if op.stack_after and not op.stack_before]
    for _ in range(rng.randint(1, 3)):
        at = rng.choice(pushes)
        alike = [other for other in pushes if steps[other][0] is steps[at][0]]
        parts[at] = rng.choice([parts[rng.choice(alike)], rng.choice(ODD_OPCODES)])
    if rng.random() < 0.1:
        damage_list(parts, rng.randrange(len(parts)), rng)
    return b"".join(parts) + data[stream.tell() :]


def damage(path, rng):
    data = path.read_bytes()
    if path.suffix in (".safetensors", ".gguf"):
        return damaged(path, rng)
    if path.suffix == ".pth":  # A tar archive is mostly padding.
        at = rng.choice([at for at in range(len(data)) if any(data[at : at + 8])])
        return data[:at] + rng.randbytes(1) + data[at + 1 :]
    if rng.random() < 0.2:
        return damage_bytes(data, rng)
    if path.suffix == ".json":
        return damage_json(data, rng)
    if not data.startswith(b"PK"):
        return damage_pickle(data, rng)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        for name in old.namelist():
            member = old.read(name)
            new.writestr(name, damage_pickle(member, rng) if name.endswith(".pkl") else member)
    return stream.getvalue()


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_damaged_checkpoints(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    sound, opened = path.read_bytes(), []
    for seed in range(SEEDS):
        print("seed", seed)
        path.write_bytes(sound)
        path.write_bytes(damage(path, random.Random(seed)))
        opened.append(use(path, tmp_path))
        try:
            assert "<div" in nbviz.tensor(path)._repr_html_()
        except nbviz.NbvizError as error:
            assert not is_a_bug(error)
    assert any(opened), "the damage is too crude to reach the outline"
