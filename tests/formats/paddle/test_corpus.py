import hashlib
import json
import re
import subprocess
import sys

import numpy as np
import pytest

import nbviz
from nbviz.formats.paddle.text import page_text

NAMES = """fit_a_line_2018 uci_housing lac_gru_crf blazeface mobilenet_v1_int8 custom_gap
conv_bn_relu ppocr_v2_cls slanet_plus pir_ifelse pir_ppocr_v5_mobile_det pir_ppocr_v5_server_rec"""


@pytest.fixture(params=NAMES.split())
def published(request, corpus):
    expected = json.loads((corpus / "expected.json").read_text())[request.param]
    return nbviz.load(corpus / expected["file"]), expected


def test_matches_what_paddle_reports(published):
    program, expected = published
    program.validate()
    assert len(program.blocks) == expected["blocks"]
    assert len(program.ops) == expected["ops"]
    assert [var.name for var in program.feeds] == expected["feeds"]
    assert [var.name for var in program.fetches] == expected["fetches"]
    assert not any(op.problem for op in program.ops)
    if "to_string_sha256" in expected:
        digest = hashlib.sha256(program.to_string(True).encode()).hexdigest()
        assert digest == expected["to_string_sha256"]
    for name, weight in expected.get("weights", {}).items():
        var = program.var(name)
        array = var.read()
        assert var in program.parameters
        assert list(var.shape) == list(array.shape) == weight["shape"]
        assert (array.min(), array.max()) == (weight["min"], weight["max"])
        assert array.mean(dtype=np.float64) == pytest.approx(weight["mean"])
    for var in program.parameters:
        assert (var.read is not None) == ("weights" in expected) == (var.absent is None)


def test_pages_get_no_folder_of_the_author(published):
    program, _ = published
    shown = page_text(program, True) + repr([(op.attrs, op.location) for op in program.ops])
    assert not re.search(r"/(Users|home|usr|opt|root)/|site-packages", shown)
    assert shown.count("\n  ops {") == len(program.ops)


def test_a_folder_gives_its_model(published, corpus):
    program, expected = published
    by_folder = nbviz.load((corpus / expected["file"]).parent)
    assert [op.id for op in by_folder.ops] == [op.id for op in program.ops]


def test_a_loop_body_reads_outer_values_and_hands_back_its_writes(corpus):
    program = nbviz.load(corpus / "slanet_plus")
    (loop,) = [op for op in program.ops if op.type == "while"]
    (body,) = loop.blocks
    assert program.var("gru_cell_0.w_0") in {var for op in body.ops for var in op.input_vars}
    assert {var.name for var in body.results} == {var.name for var in loop.outputs["Out"]}
    assert not set(loop.input_vars) & set(loop.output_vars)


def test_pir_scopes_are_layer_classes(corpus):
    program = nbviz.load(corpus / "pir_ppocr_v5_mobile_det")
    assert program.scope_types["PPLCNetV3", "Sequential_3", "LCNetV3Block_1"] == "LCNetV3Block"
    assert all(op.scope for op in program.ops if op.type == "conv2d")


def test_reading_imports_no_framework(corpus):
    code = (
        "import sys, nbviz; nbviz.load(sys.argv[1]).to_string(True); nbviz.load(sys.argv[2]);"
        "print(sorted({'paddle', 'onnx', 'torch'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, corpus / "uci_housing", corpus / "pir_ifelse"]
    assert subprocess.check_output(command, text=True).strip() == "[]"
