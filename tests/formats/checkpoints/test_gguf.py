"""GGUF files, against the package that defines them."""

import struct

import gguf
import numpy as np
import pytest

import nbviz

Type = gguf.GGMLQuantizationType


def write(path, tensors, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_name("Tiny")
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_token_list([f"t{at}" for at in range(300)])
    writer.add_token_scores([0.5] * 300)
    writer.add_array("sections", [1, 2])
    for name, (array, kind) in tensors.items():
        writer.add_tensor(name, array, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def layers(count):
    rng = np.random.default_rng(0)
    weights = {f"blk.{at}.ffn_up.weight": rng.standard_normal((4, 64), "f4") for at in range(count)}
    return {name: (gguf.quantize(x, Type.Q8_0), Type.Q8_0) for name, x in weights.items()}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_type_is_what_the_package_reads(tmp_path):
    rng, tensors = np.random.default_rng(0), {}
    for kind in (Type.BF16, *(kind for kind in Type if "Q" in kind.name or "FP" in kind.name)):
        blocks = rng.integers(0, 60, (3, 2 * gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        tensors[kind.name] = blocks, kind
    tensors |= {name: (np.arange(6, dtype=name).reshape(2, 3), None) for name in ("f2", "f4")}
    path = write(tmp_path / "m.gguf", tensors)
    program, compared = nbviz.load(path), 0
    for theirs in gguf.GGUFReader(path).tensors:
        var = program.var(theirs.name)
        assert (var.shape, var.nbytes) == (tuple(theirs.shape[::-1]), theirs.n_bytes)
        try:
            expected = gguf.dequantize(theirs.data, theirs.tensor_type)
        except NotImplementedError:
            assert var.summary is None and "cannot dequantise" in var.absent
            continue
        np.testing.assert_array_equal(var.read().astype("f4"), expected)
        np.testing.assert_array_equal(var.read[1:, 1::5]().astype("f4"), expected[1:, 1::5])
        assert var.summary.max == expected[np.isfinite(expected)].max()
        compared += 1
    assert compared > 20
    assert (program.name, program.var("Q4_K").dtype) == ("Tiny", "Q4_K")
    assert "Q4_K, 4.5 bits per weight" in nbviz.tensor(path)._repr_html_()
    metadata = program.ops[0].attrs
    assert metadata["llama.attention.layer_norm_rms_epsilon"] == 1e-5
    assert (metadata["tokenizer.ggml.tokens"], metadata["sections"]) == ("300 texts", [1, 2])


def test_a_split_model_opens_from_any_part_and_without_one(tmp_path):
    whole = nbviz.load(write(tmp_path / "whole.gguf", layers(6)))
    nbviz.check_format(tmp_path / "whole.gguf")
    (folder := tmp_path / "split").mkdir()
    write(folder / "m.gguf", layers(6), split_max_tensors=2)
    for source in (folder, folder / "m-00003-of-00003.gguf"):
        program = nbviz.load(source)
        assert [var.name for var in program.parameters] == [var.name for var in whole.parameters]
        np.testing.assert_array_equal(program.parameters[5].read(), whole.parameters[5].read())
    (folder / "m-00002-of-00003.gguf").unlink()
    program = nbviz.load(folder)
    assert len(program.parameters) == 4
    assert program.notes == ["Weights are left out: m-00002-of-00003.gguf is missing."]


def test_big_endian(tmp_path):
    tensors = {"w": (np.arange(4, dtype="f4"), None)}
    path = write(tmp_path / "m.gguf", tensors, endianess=gguf.GGUFEndian.BIG)
    assert nbviz.load(path).var("w").read().tolist() == [0, 1, 2, 3]


def test_no_truncated_file_passes_for_a_whole_one(tmp_path):
    whole = write(tmp_path / "m.gguf", layers(2)).read_bytes()
    for length in range(4, len(whole) - 32, 53):
        (tmp_path / "m.gguf").write_bytes(whole[:length])
        with pytest.raises(nbviz.NbvizError, match="truncated"):
            nbviz.load(tmp_path / "m.gguf")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (struct.pack("<QQ", 2**60, 0), "more entries than any model"),
        (struct.pack("<QQQIIQ", 0, 1, 0, 9, 8, 2**60), "more entries than any model"),
        (struct.pack("<QQQI", 0, 1, 0, 9) + struct.pack("<IQ", 9, 1) * 5000, "nested too deeply"),
    ],
    ids=["tensors", "texts", "arrays"],
)
def test_absurd_counts_are_refused(tmp_path, rest, cause):
    (tmp_path / "m.gguf").write_bytes(b"GGUF\3\0\0\0" + rest)
    with pytest.raises(nbviz.NbvizError, match=cause):
        nbviz.load(tmp_path / "m.gguf")
