"""Pickles of numpy and of Paddle, and pickles that mean harm."""

import os
import pickle
import sys
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nbviz
from nbviz.formats.checkpoints.pickles import machine
from nbviz.formats.checkpoints.pickles.layouts import read_pickle
from nbviz.formats.files.archive import Member


def loaded(folder, content, protocol=4):
    data = content if isinstance(content, bytes) else pickle.dumps(content, protocol)
    (folder / "m.pkl").write_bytes(data)
    return nbviz.load(folder / "m.pkl")


@pytest.mark.parametrize("protocol", range(6))
def test_numpy_arrays_under_every_protocol(tmp_path, protocol):
    large = np.random.default_rng(0).standard_normal((20, 30, 4), "float32")
    arrays = {
        "large": large,
        "fortran": np.asfortranarray(large),
        "permuted": large.transpose(1, 0, 2),
        "swapped": np.arange(6, dtype=">i2"),
        "empty": np.zeros((0, 3)),
        "flags": large[0] > 0,
    }
    program = loaded(tmp_path, OrderedDict(arrays, best=np.float64(0.25)), protocol)
    for name, array in arrays.items():
        np.testing.assert_array_equal(program.var(name).read(), array)
        assert program.var(name).dtype == array.dtype.name
    assert program.ops[0].attrs == {"best": 0.25}


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=9),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3) | st.integers(0, 9), inner),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(PLAIN, st.integers(0, 5))
def test_plain_values_come_back_as_they_were(value, protocol):
    data = np.frombuffer(pickle.dumps([np.ones(1), value, value], protocol), np.uint8)
    content = read_pickle(Member("m", data.size, lambda at, n: data[at : at + n])).content
    assert content[1:] == [value, value]


@pytest.mark.parametrize("protocol", [2, 4])
def test_paddle_checkpoints(tmp_path, protocol):
    paddle = pytest.importorskip("paddle")
    model = paddle.nn.Sequential(paddle.nn.Linear(30, 40), paddle.nn.BatchNorm1D(40))
    state = model.state_dict()
    state["half"] = state["0.weight"].astype("bfloat16")
    paddle.save(state, str(tmp_path / "flat.pdparams"), protocol)
    paddle.save({"model": state, "epoch": 2}, str(tmp_path / "nested.pdparams"), protocol)
    for file, prefix in (("flat.pdparams", ""), ("nested.pdparams", "model.")):
        program = nbviz.load(tmp_path / file)
        assert len(program.global_block().vars) == len(state) and not program.notes
        for name, tensor in state.items():
            ours = program.var(prefix + name).read().astype("float32")
            np.testing.assert_array_equal(ours, tensor.astype("float32").numpy())
        assert program.var(f"{prefix}1._mean").role == "buffer"
    nbviz.check_format(tmp_path / "flat.pdparams")
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    model(paddle.randn([2, 30])).sum().backward()
    optimizer.step()
    paddle.save(optimizer.state_dict(), str(tmp_path / "m.pdopt"), protocol)
    moments = nbviz.load(tmp_path / "m.pdopt")
    assert moments.global_block().vars.keys() == optimizer.state_dict().keys()
    assert not moments.parameters


def test_paddles_slices_of_a_large_array_are_joined(tmp_path):
    record = {"w": {"OriginShape": (2, 3), "slices": ["w@@.0", "w@@.1"]}}
    slices = {"w@@.0": np.arange(4.0), "w@@.1": np.arange(4.0, 6)}
    content = {"StructuredToParameterName@@": {}, **slices, "UnpackBigParamInfor@@": record}
    (weight,) = loaded(tmp_path, content).parameters
    assert weight.read().tolist() == [[0, 1, 2], [3, 4, 5]]


class Call:
    def __init__(self, function, *args):
        self.reduced = function, args

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_would_create_a_file_opens_and_creates_none(tmp_path, protocol):
    made = tmp_path / "made"
    traps = [Call(Path.touch, made), Call(os.mkdir, str(made)), Call(open, str(made), "w")]
    traps.append(Call(eval, f"open({str(made)!r}, 'w')"))
    program = loaded(tmp_path, {"w": np.ones(3), "traps": traps, traps[0]: 1}, protocol)
    assert program.var("w").summary.max == 1
    assert "mkdir" in program.notes[0] and "Nothing of that was imported or run" in program.notes[0]
    assert "mkdir(" in repr(nbviz.tensor(tmp_path / "m.pkl"))
    nbviz.report(tmp_path / "m.pkl", tmp_path / "report.html")
    assert not made.exists()


def test_a_module_that_it_names_is_not_imported(tmp_path):
    data = pickle.dumps([np.ones(1)], 2)[:-1] + b"ctabnanny\ncheck\n)Ra."
    assert loaded(tmp_path, data).ops[0].attrs == {"1": "tabnanny.check()"}
    assert "tabnanny" not in sys.modules


def doubling(levels):
    return b"\x80\x02K\x01" + b"2\x86" * levels


BAD = {
    "nested": (b"\x80\x02]" + b"\x85" * 200_000 + b".", "nested too deeply"),
    "doubling": (doubling(60) + b".", "more items than any model"),
    "doubling key": (b"\x80\x02}" + doubling(60)[2:] + b"Ns.", "more items than any model"),
    "repeated text": (pickle.dumps(["a" * 1000] * 50_000), "more items than any model"),
    "far memo": (b"\x80\x02Nr\xff\xff\xff\x7f.", "holds no tensors"),
    "absurd bytes": (b"\x80\x04\x8e" + b"\xff" * 8 + b".", "truncated"),
    "no operand": (b"\x80\x02R.", "malformed at byte 3"),
    "cycle": (b"\x80\x02]q\0h\0a.", "holds no tensors"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_pickle_without_end_gets_one_line(tmp_path, name):
    data, cause = BAD[name]
    with pytest.raises(nbviz.NbvizError, match=rf"^cannot read .*m\.pkl: [^\n]*{cause}"):
        loaded(tmp_path, data)


def test_nesting_is_counted_through_what_is_held_twice(tmp_path):
    chain = [[np.ones(1)]]
    for _ in range(150):
        chain.append([chain[-1]])
    with pytest.raises(nbviz.NbvizError, match="nested too deeply"):
        loaded(tmp_path, chain)


def test_steps_and_unpacked_bytes_are_capped(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "m.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("m/data.pkl", b"N" * (2**26 + 1))
    with pytest.raises(nbviz.NbvizError, match="would unpack to 67,108,865 bytes"):
        nbviz.load(tmp_path / "m.pt")
    monkeypatch.setattr(machine, "MOST_STEPS", 1000)
    with pytest.raises(nbviz.NbvizError, match="goes on for over 1,000 steps"):
        loaded(tmp_path, b"\x80\x02" + b"N0" * 600 + b"N.")


def test_objects_that_point_at_each_other_are_read_once(tmp_path):
    from types import SimpleNamespace

    nodes = [SimpleNamespace(weight=np.ones(at + 1)) for at in range(12)]
    for node in nodes:
        node.others = list(nodes)
    assert sorted(var.size for var in loaded(tmp_path, nodes).parameters) == list(range(1, 13))


def test_without_values_other_data_gives_the_same_page(tmp_path):
    pages = []
    for number, label in enumerate(("Ada", "Grace")):
        content = {"fc.weight": np.full(3, number), "labels": {label: 0}, "run": Call(eval, label)}
        loaded(tmp_path, content | {"history": [{"loss": 0.5}] * (number + 1)})
        pages.append(
            nbviz.report(tmp_path / "m.pkl", tmp_path / "r.html", values=False).read_text()
        )
    assert pages[0] == pages[1]
