import json
import pickle
import re
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from nbviz import NbvizError
from nbviz.render.tensor import tensor
from nbviz.tensors import containers, summarize, summary_line
from nbviz.tensors.cards import table


def test_a_checkpoint_is_one_table():
    norm = torch.nn.BatchNorm1d(4)
    norm.weight.data[2] = torch.nan
    view = tensor({"model": norm.state_dict(), "epoch": 3, "</td>$a$": [np.arange(4.0)]})
    assert list(view.summaries)[:2] == ['model["weight"]', 'model["bias"]']
    html = view._repr_html_()
    assert (html.count("<table"), html.count("<tr"), html.count("<img")) == (1, 9, 1)
    for part in ("1 with NaN", "1 NaN at [2]", "2 all zeros", "&lt;/td&gt;$a$.0</code>", "1.12"):
        assert part in html
    assert "  epoch: 3\n" in repr(view)
    assert view._repr_mimebundle_() == {"text/plain": repr(view), "text/html": html}
    assert view["model"]["weight"].summary.nan == 1


def test_sequences():
    Pair = namedtuple("Pair", "values indices")
    view = tensor([Pair(np.ones(2), np.zeros(2)), np.ones((3, 9, 9))])
    assert list(view.summaries) == ['[0]["values"]', '[0]["indices"]', "[1]"]
    assert view[0]["indices"].summary.zeros == 2
    assert list(tensor(torch.ones(2, 2).max(0)).summaries) == ["values", "indices"]
    assert tensor([[1, 2], [3, 4]]).summary.shape == (2, 2)
    for key in (5, "a"):
        with pytest.raises(NbvizError, match="has no item"):
            view[key]


def test_cycles_and_deep_nesting_end():
    loop = {"x": np.ones(2)}
    loop["self"] = loop
    assert list(tensor(loop).summaries) == ["x"]
    deep = [np.ones(2)]
    for _ in range(5000):
        deep = [deep]
    assert list(tensor({"x": np.ones(2), "deep": deep}).summaries) == ["x"]


def test_a_long_table_keeps_its_warnings_and_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 5)
    monkeypatch.setattr(containers, "MAX_READ", 20)
    monkeypatch.setattr(containers, "MAX_ITEMS", 25)
    items = [np.ones(2)] * 30
    items[15] = np.array([1, np.nan])
    text = repr(tensor(items))
    for part in ("\n15 ", "19 more", "5 of the tensors were not read", "after the first 25"):
        assert part in text
    assert len(tensor(items).summaries) == 25


def test_names_fold_into_a_tree_with_sums():
    weights = {f"h.{at}.{name}": np.ones(8, "f4") for at in range(2) for name in "ab"}
    html = tensor(weights)._repr_html_()
    rows = [re.findall(r">([^<]+)<", row)[:3] for row in re.findall("<tr.*?</tr>", html)[1:4]]
    assert rows == [["h", "32", "128 B"], ["0", "16", "64 B"], ["a", "float32", "8"]]


def test_npy_and_npz(tmp_path, monkeypatch):
    x = np.asfortranarray(np.arange(12.0).reshape(3, 4))
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "x.npy").rename(tmp_path / "我的 x.NPY")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert repr(tensor("~/我的 x.NPY")) == repr(tensor(x))
    for save in (np.savez, np.savez_compressed):
        save(tmp_path / "x.npz", x=x, empty=np.zeros((0, 2)), **{"a/层": x[0]})
        view = tensor(tmp_path / "x.npz")
        assert list(view.summaries) == ["x", "empty", "a/层"]
        assert view["x"][1].summary.mean == 5.5
        assert str(tmp_path) not in view._repr_html_()


def test_safetensors_of_every_dtype(tmp_path):
    names = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    names += ["bool", "float16", "bfloat16", "float32", "float64", "complex64"]
    names += [name for name in dir(torch) if name.startswith("float8")]
    saved = {name: torch.arange(1.0, 7).reshape(2, 3).to(getattr(torch, name)) for name in names}
    saved |= {"h.10": torch.tensor(3.0), "h.2": torch.zeros(0, 2)}
    save_file(saved, tmp_path / "m.safetensors", {"format": "pt"})
    found = tensor(tmp_path / "m.safetensors").summaries
    for name, x in saved.items():
        ours, expected = found[name], summarize(x)
        assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
        assert summary_line(ours) == summary_line(expected)
    assert list(found).index("h.2") < list(found).index("h.10")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_are_never_loaded(tmp_path):
    trap = np.array([Trap(tmp_path / "ran")])
    np.save(tmp_path / "a.npy", trap)
    (tmp_path / "b.npy").write_bytes(pickle.dumps(trap))
    torch.save(trap, tmp_path / "c.pt")
    with pytest.raises(NbvizError, match=r"a\.npy.*pickled objects"):
        tensor(tmp_path / "a.npy")
    for name in ("b.npy", "c.pt"):
        assert "never loaded" in tensor(tmp_path / name)._repr_html_()
    np.savez(tmp_path / "d.npz", trap=trap, fine=np.ones(2))
    assert "never loaded" in tensor(tmp_path / "d.npz")._repr_html_()
    assert not (tmp_path / "ran").exists()


def safetensors_bytes(entry, body=bytes(8)):
    header = json.dumps({"w": entry}).encode()
    return len(header).to_bytes(8, "little") + header + body


def test_a_packed_dtype_is_listed_and_not_read(tmp_path):
    entry = {"dtype": "F4", "shape": [16], "data_offsets": [0, 8]}
    (tmp_path / "w.safetensors").write_bytes(safetensors_bytes(entry))
    assert "not read" in summary_line(tensor(tmp_path / "w.safetensors")["w"].summary)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"hello, world", "known format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\xff" * 8 + b"{}", "header"),
        (safetensors_bytes({"dtype": "F32", "shape": [4], "data_offsets": [0, 16]}), "truncated"),
        (safetensors_bytes({"dtype": "F32", "shape": [3], "data_offsets": [0, 8]}), "shape"),
        (safetensors_bytes({"dtype": "F4", "shape": ["<b>"], "data_offsets": [0, 8]}), "shape"),
        (safetensors_bytes([1]), "does not describe"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, cause):
    (tmp_path / "w.safetensors").write_bytes(content)
    with pytest.raises(NbvizError, match=f"cannot read w.safetensors: .*{cause}"):
        tensor(tmp_path / "w.safetensors")


def test_missing_and_truncated_files(tmp_path):
    with pytest.raises(NbvizError, match=r"none\.npy: there is no such file"):
        tensor(tmp_path / "none.npy")
    with pytest.raises(NbvizError, match="the folder has no model"):
        tensor(tmp_path)
    x = np.ones(100, np.float32)
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "x.npz", x)
    save_file({"x": torch.from_numpy(x)}, tmp_path / "x.safetensors")
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        for length in range(0, len(whole), 7):
            path.write_bytes(whole[:length])
            with pytest.raises(NbvizError, match=path.name):
                repr(tensor(path))


def test_a_view_follows_a_file_that_is_rewritten(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((4, 100_000)))
    row = tensor(tmp_path / "x.npy")[1]
    np.save(tmp_path / "x.npy", np.ones((2, 3)))
    assert repr(row) == "tensor([1., 1., 1.], dtype=float64)"
