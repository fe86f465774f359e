"""Every weight of a checkpoint is what PyTorch itself reads."""

import argparse
import io
import pickle
import random
import struct
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
import torch
from torch import nn

import nbviz

LAYOUTS = {
    "zip": torch.save,
    "older": lambda x, path: torch.save(x, path, _use_new_zipfile_serialization=False),
    "protocol 5": lambda x, path: torch.save(x, path, pickle_protocol=5),
    "protocol 1": lambda x, path: torch.save(
        x, path, pickle_protocol=1, _use_new_zipfile_serialization=False
    ),
    "pickle.dump": lambda x, path: path.write_bytes(pickle.dumps(x)),
    "pickle.dump 2": lambda x, path: path.write_bytes(pickle.dumps(x, 2)),
}


def assert_same(var, tensor):
    wide = torch.complex128 if tensor.is_complex() else torch.float64
    expected = tensor.detach().resolve_conj().resolve_neg().to(wide).numpy()
    np.testing.assert_array_equal(var.read().astype(expected.dtype), expected, strict=True)
    assert var.shape == expected.shape and var.summary.count == expected.size


def net():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4, 2))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dtypes_views_and_nesting(tmp_path, layout):
    names = "float64 float32 float16 bfloat16 int64 int32 int16 int8 uint8 bool complex64"
    names += " float8_e4m3fn"
    base = torch.randn(30, 40)
    flat = {name: (base[:2] * 9).abs().to(getattr(torch, name)) for name in names.split()}
    flat |= {
        "transposed": base.T,
        "strided": base[3:20:4, 5::3],
        "expanded": base[0].expand(5, 40),
        "scalar": base[7, 7],
        "empty": base[:0],
        "conjugate": torch.randn(3, dtype=torch.complex64).conj(),
        "parameter": nn.Parameter(base[1]),
    }
    LAYOUTS[layout]({"a": {"b": flat, 3: [base, (base[2],)]}, "epoch": 7}, tmp_path / "m.ckpt")
    program = nbviz.load(tmp_path / "m.ckpt")
    for name, tensor in flat.items():
        assert_same(program.var(f"a.b.{name}"), tensor)
        assert f"torch.{program.var(f'a.b.{name}').dtype}" == str(tensor.dtype)
    assert_same(program.var("a.3.1.0"), base[2])
    assert program.ops[0].attrs == {"epoch": 7}
    view = nbviz.tensor(tmp_path / "m.ckpt")
    assert repr(view["a"]["b"]["strided"][1]) == repr(nbviz.tensor(flat["strided"][1].numpy()))
    assert view["a.b.scalar"].summary.min == base[7, 7]


def test_random_views_of_one_storage(tmp_path):
    rng, base, views = random.Random(0), torch.randn(4000), {}
    for number in range(100):
        shape = [rng.randint(0, 5) for _ in range(rng.randint(0, 4))]
        strides = [rng.choice([0, 1, 2, 7, 150]) for _ in shape]
        views[f"v{number}"] = base.as_strided(shape, strides, rng.randrange(1000))
    torch.save(views, tmp_path / "m.pt")
    program = nbviz.load(tmp_path / "m.pt")
    for name, view in views.items():
        assert_same(program.var(name), view)


def test_tied_weights_count_once_and_statistics_are_no_parameters(tmp_path):
    model = nn.ModuleDict({"embed": nn.Embedding(9, 4), "net": net(), "head": nn.Linear(4, 9)})
    model.head.weight = model.embed.weight
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    program = nbviz.load(tmp_path)
    assert [var.name for var in program.parameters] == [n for n, _ in model.named_parameters()]
    assert program.var("head.weight") is program.var("embed.weight")
    values = sum(x.numel() for x in (*model.parameters(), *model.buffers()))
    assert f"{values} values" in repr(nbviz.tensor(tmp_path)).splitlines()[0]
    nbviz.check_format(tmp_path)


@pytest.mark.parametrize("layout", ["zip", "older"])
def test_a_module_saved_whole_has_its_classes(tmp_path, layout):
    model = nn.Sequential(net(), nn.ReLU())
    model.register_buffer("table", torch.ones(3))
    LAYOUTS[layout](model, tmp_path / "m.pth")
    program = nbviz.load(tmp_path / "m.pth")
    assert [op.type for op in program.ops] == ["table", "Conv2d", "BatchNorm2d", "Linear"]
    assert program.scope_types["0",] == "Sequential"
    assert program.ops[1].attrs["kernel_size"] == [3, 3]
    assert [var.name for var in program.parameters] == [n for n, _ in model.named_parameters()]
    for name, tensor in model.state_dict().items():
        assert_same(program.var(name), tensor)


@pytest.mark.filterwarnings("ignore")
def test_torchscript_gives_its_weights_even_when_frozen(tmp_path):
    model = net().eval()
    torch.jit.script(model).save(tmp_path / "m.pt")
    program = nbviz.load(tmp_path / "m.pt")
    assert [op.type for op in program.ops] == ["Conv2d", "BatchNorm2d", "Linear"]
    for name, tensor in model.state_dict().items():
        assert_same(program.var(name), tensor)
    nbviz.check_format(tmp_path / "m.pt")
    torch.jit.freeze(torch.jit.script(model[3])).save(tmp_path / "frozen.pt")
    frozen = {var.shape: var for var in nbviz.load(tmp_path / "frozen.pt").parameters}
    assert_same(frozen[2, 4], model[3].weight)


@pytest.mark.filterwarnings("ignore")
def test_quantised_sparse_and_meta_tensors(tmp_path):
    x = torch.randn(6, 8).relu()
    scales, zeros = torch.rand(8) / 9 + 0.01, torch.arange(8)
    quantised = {
        "whole": torch.quantize_per_tensor(x, 0.05, 3, torch.quint8),
        "channels": torch.quantize_per_channel(x, scales, zeros, 1, torch.qint8),
    }
    sparse = {"coo": x.to_sparse(), "csr": x.to_sparse_csr(), "csc": x.to_sparse_csc()}
    torch.save({**quantised, **sparse, "meta": x.to("meta")}, tmp_path / "m.pt")
    program = nbviz.load(tmp_path / "m.pt")
    for name, tensor in quantised.items():
        assert_same(program.var(name), tensor.dequantize())
        assert program.var(name).nbytes == 48
    for name in sparse:
        assert_same(program.var(name), x)
    assert (program.var("meta").shape, program.var("meta").summary) == ((6, 8), None)


def test_an_archive_that_was_zipped_again_with_compression(tmp_path):
    torch.save({"w": (w := torch.randn(300, 1000))}, tmp_path / "m.pt")
    with (
        zipfile.ZipFile(tmp_path / "m.pt") as plain,
        zipfile.ZipFile(tmp_path / "download", "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in reversed(plain.namelist()):
            packed.writestr(name, plain.read(name))
    assert_same(nbviz.load(tmp_path / "download").var("w"), w)


def write_tar(path):
    values = np.arange(12, dtype="<f4")
    storages = [1, (10, "cpu", torch.FloatStorage), struct.pack("<q", 12) + values.tobytes()]
    layout = struct.pack("<i4x5q", 2, 2, 3, 1, 4, 1)
    parts = {
        "sys_info": [{}],
        "pickle": [b"\x80\x02}X\x01\0\0\0wX\x02\0\0\x0020Qs."],
        "tensors": [1, (20, 11, torch.FloatTensor), layout],
        "storages": [*storages, [(11, 10, 0, 12)]],
    }
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as archive:
        for name, items in parts.items():
            data = b"".join(x if isinstance(x, bytes) else pickle.dumps(x, 2) for x in items)
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))


def test_the_tar_archives_of_the_first_releases(tmp_path):
    write_tar(tmp_path / "m.pth")
    expected = torch.load(tmp_path / "m.pth", weights_only=False)["w"]
    assert expected.tolist() == [[1, 5, 9], [2, 6, 10]]
    assert_same(nbviz.load(tmp_path / "m.pth").var("w"), expected)
    nbviz.check_format(tmp_path / "m.pth")


def trained(model, groups):
    optimizer = torch.optim.Adam(groups)
    sum((weight**2).sum() for weight in model.parameters()).backward()
    optimizer.step()
    return optimizer


@pytest.mark.parametrize("grouping", ["one", "by rank"])
def test_optimizer_state_goes_by_its_parameter(tmp_path, grouping):
    model = net()
    weights = list(model.parameters())
    ranked = [{"params": [w for w in weights if (w.ndim > 1) == big]} for big in (False, True)]
    optimizer = trained(model, weights if grouping == "one" else ranked)
    content = {"state_dict": model.state_dict(), "optimizer_states": [optimizer.state_dict()]}
    torch.save(content | {"args": argparse.Namespace(lr=0.5)}, tmp_path / "last.ckpt")
    program = nbviz.load(tmp_path / "last.ckpt")
    for name, weight in model.named_parameters():
        moment = program.var(f"optimizer_states.0.state.{name}.exp_avg")
        assert_same(moment, optimizer.state[weight]["exp_avg"])
    assert sum(var.size for var in program.parameters) == sum(w.numel() for w in weights)
    assert program.ops[0].attrs["args.lr"] == 0.5


def test_state_that_fits_several_parameters_keeps_its_numbers(tmp_path):
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
    optimizer = trained(model, model[1].parameters())
    torch.save({"model": model.state_dict(), "opt": optimizer.state_dict()}, tmp_path / "m.pt")
    assert nbviz.load(tmp_path / "m.pt").var("opt.state.0.exp_avg").shape == (3, 3)
    named = optimizer.state_dict()
    named["param_groups"][0]["param_names"] = ["1.weight", "1.bias"]
    torch.save(named, tmp_path / "m.pt")
    assert nbviz.load(tmp_path / "m.pt").var("state.1.bias.exp_avg").shape == (3,)


def test_two_checkpoints_differ_where_a_weight_moved(tmp_path):
    model = net()
    torch.save(model.state_dict(), tmp_path / "a.pt")
    model[3].bias.data += 1
    LAYOUTS["older"](model.state_dict(), tmp_path / "b.pt")
    assert [op.name for op in nbviz.diff(tmp_path / "a.pt", tmp_path / "b.pt").changed] == ["3"]


@pytest.mark.slow
def test_no_framework_is_imported(tmp_path):
    torch.save(net(), tmp_path / "m.pt")
    script = (
        "import sys, nbviz; nbviz.report('m.pt', 'm.html');"
        "assert not {'torch', 'paddle', 'gguf', 'onnx', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
