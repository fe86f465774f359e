"""Files are read and never mapped, and one that changes meanwhile is refused."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from safetensors.numpy import save_file

from nbviz import NbvizError
from nbviz.formats.files.unchanged import UnchangedFile
from nbviz.formats.opening import open_tensors
from nbviz.render.tensor import tensor
from nbviz.tensors import StoredArray, card_html, stored, summarize

SAVERS = {
    "w.npy": np.save,
    "w.npz": lambda path, x: np.savez(path, a=x, b=x),
    "w.safetensors": lambda path, x: save_file({"a": x, "b": x}, path),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("size", [10, 2**20])
def test_a_file_that_is_saved_again_while_it_is_read_is_refused(tmp_path, monkeypatch, name, size):
    path = tmp_path / name
    SAVERS[name](path.with_stem("next"), np.ones(size, np.float32))
    SAVERS[name](path, np.zeros(2**20, np.float32))
    os.utime(path, (0, 0))
    view, opened, real_open = tensor(path), [], UnchangedFile.open

    def open_and_overwrite(file):
        opened.append(file)
        if len(opened) == 3:
            path.write_bytes(path.with_stem("next").read_bytes())
        return real_open(file)

    monkeypatch.setattr(UnchangedFile, "open", open_and_overwrite)
    with pytest.raises(NbvizError, match=f"{name} has changed"):
        view._repr_html_()
    assert (view if name == "w.npy" else view["b"]).summary.min == 1


def test_a_writer_in_another_thread_gives_whole_values_or_an_error(tmp_path):
    script = """
import threading, numpy as np, nbviz
def save():
    for step in range(30):
        np.save("w.npy", np.full(2**22, step, np.float32))
(writer := threading.Thread(target=save)).start()
while writer.is_alive():
    try:
        summary = nbviz.tensor("w.npy").summary
        assert summary.min == summary.max
    except nbviz.NbvizError as error:
        assert "w.npy" in str(error)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("name", SAVERS)
def test_no_file_is_mapped(tmp_path, name):
    SAVERS[name](tmp_path / name, np.zeros(2**20, np.float32))
    opened = open_tensors(tmp_path / name)
    array = opened if name == "w.npy" else opened["a"]
    assert summarize(array).zeros == 2**20
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_a_file_is_unchanged_where_stat_and_fstat_differ_as_on_windows(tmp_path, monkeypatch):
    np.save(tmp_path / "w.npy", np.ones(3))
    real_stat = os.stat

    def stat_with_the_time_of_birth(*args, **options):
        fields, named = real_stat(*args, **options).__reduce__()[1]
        return os.stat_result(fields, named | {"st_ctime_ns": 1})

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", stat_with_the_time_of_birth)
        assert (tmp_path / "w.npy").stat().st_ctime_ns == 1
        assert tensor(tmp_path / "w.npy").summary.min == 1


@pytest.mark.parametrize("name", ["w.npy", "w.npz"])
def test_a_truncated_file_says_so(tmp_path, name):
    SAVERS[name](tmp_path / name, np.ones(40))
    whole = (tmp_path / name).read_bytes()
    for length in range(2, len(whole)):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(NbvizError, match=f"^cannot read {name}: it is truncated"):
            tensor(tmp_path / name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAVERS)
def test_any_damaged_byte_gives_a_card_or_our_error(tmp_path, name):
    SAVERS[name](tmp_path / name, np.ones((2, 1), np.float32))
    whole, refused = (tmp_path / name).read_bytes(), 0
    for at in range(len(whole)):
        for byte in b"-\xff":
            (tmp_path / name).write_bytes(whole[:at] + bytes([byte]) + whole[at + 1 :])
            try:
                repr(tensor(tmp_path / name))
            except NbvizError as error:
                refused += name in str(error)
    assert refused > 100


@pytest.mark.parametrize(
    "array",
    [
        np.float32(3),
        np.zeros((0, 3)),
        np.arange(6, dtype=">i2").reshape(2, 3).T,
        np.array([["ab", "c"]]),
        np.array([(1, 2.5)], [("id", "i4"), ("score", "f4")]),
        np.array(["2020-01-01"], "datetime64[D]"),
    ],
    ids=str,
)
def test_a_saved_array_reads_as_the_array(tmp_path, array):
    np.save(tmp_path / "w.npy", array)
    assert repr(tensor(tmp_path / "w.npy")) == repr(tensor(array))


@given(hnp.array_shapes(min_dims=0, max_dims=4, max_side=6), st.booleans(), st.data())
def test_indexing_a_stored_array_agrees_with_numpy(shape, is_transposed, data):
    array = np.arange(np.prod(shape), dtype="int16").reshape(shape)
    raw = np.frombuffer(b"pad" + array.tobytes(), np.uint8)
    saved = StoredArray(lambda at, n: raw[at : at + n].copy(), 3, shape, array.dtype)
    if is_transposed:
        array, saved = array.T, saved.transposed()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "_LONGEST_READ", data.draw(st.integers(1, 50)))
        for _ in range(2):
            index = data.draw(hnp.basic_indices(array.shape, allow_newaxis=True))
            array, saved = np.asarray(array[index]), saved[index]
            np.testing.assert_array_equal(saved(), array, strict=True)


def test_parts_of_a_file_by_any_index(tmp_path):
    array = np.arange(600_000, dtype=np.float32).reshape(300, 2000)
    np.save(tmp_path / "w.npy", array)
    view = tensor(tmp_path / "w.npy")
    for index in (np.s_[::-1], np.s_[:, 5], np.s_[np.int64(-1), 3], [7, 2], array[:, 0] > 9000):
        assert repr(view[index]) == repr(tensor(array[index]))
    with pytest.raises(NbvizError, match="cannot index"):
        view[300]


def test_an_array_that_lies_the_other_way_round_takes_a_few_passes():
    array = np.random.default_rng(0).standard_normal((3000, 3000), "float32")
    stream, lengths = io.BytesIO(array.tobytes()), []

    def read(offset, length):
        lengths.append(length)
        return np.frombuffer(stream.getbuffer(), np.uint8, length, offset)

    summary = summarize(StoredArray(read, 0, array.shape, array.dtype).transposed())
    assert card_html(summary) == card_html(summarize(array.T))
    assert sum(lengths) < 9 * array.nbytes
