import os
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import nbviz
from nbviz.formats.paddle.text import page_text

MATMUL = "g (float[1, 32] x) => (y) { y = MatMul(x, w) }"
W = np.arange(32 * 32, dtype="float32").reshape(32, 32)
EXTERNAL = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
DTYPES = ["float32", "float64", "float16", "int64", "uint8", "bool", "complex64"]
DTYPES += [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, ml_dtypes.float4_e2m1fn]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [3, 4099])
@pytest.mark.parametrize("storage", ["raw", "typed", "external", "message"])
def test_values_are_those_of_numpy_helper(model, save, dtype, count, storage):
    array = (np.arange(count) % 7).astype(dtype)
    tensor = numpy_helper.from_array(array, "w")
    if storage == "typed":
        tensor = helper.make_tensor("w", tensor.data_type, [count], array)
    proto = model("g () => (y) { y = Identity(w) }")
    proto.graph.initializer.append(tensor)
    source = (
        proto
        if storage == "message"
        else save(proto, **(EXTERNAL if storage == "external" else {}))
    )
    var = nbviz.load(source).var("w")
    assert var.dtype == var.read().dtype.name == array.dtype.name
    assert var.read().tobytes() == numpy_helper.to_array(tensor).tobytes()


@pytest.mark.parametrize("place", ["initializer", "constant", "branch", "message"])
def test_loading_and_printing_leave_weights_alone(model, save, place):
    big = numpy_helper.from_array(np.full(2**22, 1.5, "float32"), "w")
    proto = model("g (bool c) => (y) { y = Identity(w) }")
    if place == "constant":
        proto.graph.node.append(helper.make_node("Constant", [], ["w"], value=big))
    elif place == "branch":
        body = helper.make_graph([], "b", [], [helper.make_empty_tensor_value_info("w")], [big])
        proto.graph.node[0].CopyFrom(helper.make_node("If", ["c"], ["y"], then_branch=body))
    else:
        proto.graph.initializer.append(big)
    source = proto if place == "message" else save(proto)
    nbviz.load(source).to_string(True)
    tracemalloc.start()
    program = nbviz.load(source)
    text = program.to_string(True, True) + page_text(program, True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    assert "1.5" not in text
    assert program.var("w").summary.mean == 1.5


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("change", ["rewrite", "truncate", "remove"])
def test_a_file_that_changes_after_loading_is_never_misread(model, save, external, change):
    path = save(model(MATMUL, w=W), **(EXTERNAL if external else {}))
    program = nbviz.load(path)
    earlier = program.var("w").read()
    data = path.with_name("w.bin") if external else path
    if change == "remove":
        data.unlink()
    else:
        status = data.stat()
        data.write_bytes(bytes(status.st_size if change == "rewrite" else 0))
        os.utime(data, ns=(status.st_atime_ns, status.st_mtime_ns + 10**9))
    np.testing.assert_array_equal(earlier, W)
    assert program.var("w").summary is None
    assert ("missing" if change == "remove" else "has changed") in program.var("w").absent
    assert str(path.parent) not in program.var("w").absent


def test_weights_are_found_after_the_working_folder_changes(model, save, monkeypatch):
    monkeypatch.chdir(save(model(MATMUL, w=W), **EXTERNAL).parent)
    program = nbviz.load("model.onnx")
    monkeypatch.chdir("/")
    np.testing.assert_array_equal(program.var("w").read(), W)


def pointing_at(model, location, **more):
    proto = model(MATMUL)
    tensor = proto.graph.initializer.add(name="w", dims=W.shape, data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **more}.items():
        tensor.external_data.add(key=key, value=str(value))
    return proto


@pytest.mark.parametrize(
    ("location", "more", "cause"),
    [
        ("gone.bin", {}, "gone.bin is missing"),
        ("w.bin", {"offset": 8}, "too short"),
        ("w.bin", {"length": 8}, "needs 4096"),
        ("w.bin", {"offset": "far"}, "not a number"),
        ("../private", {}, "outside"),
        ("{tmp}/private", {}, "outside"),
        ("link", {}, "outside"),
        (".", {}, "not a regular file"),
    ],
)
def test_external_data_that_cannot_be_used_says_why(model, save, tmp_path, location, more, cause):
    path = save(pointing_at(model, location.format(tmp=tmp_path), **more), "folder/model.onnx")
    W.tofile(tmp_path / "private")
    W.tofile(path.with_name("w.bin"))
    path.with_name("link").symlink_to(tmp_path / "private")
    program = nbviz.load(path)
    assert program.var("w").read is None
    assert cause in program.var("w").absent
    assert program.notes == [f"No values for the only weight: {program.var('w').absent}."]
    assert program.fetches[0].shape == (1, 32)
    with pytest.raises(nbviz.NbvizError, match=cause):
        nbviz.trace(path, W[:1])


def test_a_hugging_face_cache_opens(model, save, tmp_path):
    save(pointing_at(model, "model.onnx_data"), "blobs/1a")
    W.tofile(tmp_path / "blobs/2b")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/1a")
    (tmp_path / "snapshot/model.onnx_data").symlink_to("../blobs/2b")
    program = nbviz.trace(tmp_path / "snapshot/model.onnx", W[:1], values="full")
    np.testing.assert_allclose(program.fetches[0].read(), W[:1] @ W)


def test_a_message_has_no_folder_for_external_data_and_stays_unchanged(model):
    proto = pointing_at(model, "w.bin")
    before = proto.SerializeToString()
    assert "pass the model's path" in nbviz.load(proto).var("w").absent
    assert proto.SerializeToString() == before


def test_an_empty_external_tensor_with_absurd_dimensions_is_absent(tmp_path):
    weight = onnx.TensorProto(name="w", dims=[0, 2**62, 2**62], data_type=onnx.TensorProto.FLOAT16)
    weight.data_location = weight.EXTERNAL
    weight.external_data.add(key="location", value="w.data")
    (tmp_path / "w.data").write_bytes(b"")
    proto = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [weight]))
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    var = nbviz.load(tmp_path / "m.onnx").var("w")
    assert var.summary is None and "does not fit" in var.absent
