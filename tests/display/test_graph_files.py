"""TFLite, Keras, torch.export and ONNX text files in JupyterLab and on the command line."""

import shutil
from pathlib import Path

import onnx
import pytest
import torch
from click.testing import CliRunner
from playwright.sync_api import expect

from nbviz.hosts.cli import main
from tests.display.test_file_viewer import DETAILS, GRAPH, TAB, browse, folder  # noqa: F401
from tests.formats.onnx.test_text import MODEL
from tests.formats.pt2.samples import exported_cnn

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

CONVERTED = Path(__file__).parents[1] / "formats/converted"
OPS = {
    "float32.tflite": "DEPTHWISE_CONV_2D",
    "keras2.h5": "MultiHeadAttention",
    "keras2.keras": "MultiHeadAttention",
    "cnn.pt2": "max_pool2d",
    "net.onnxtxt": "MatMul",
    "net.textproto": "MatMul",
}


def save_all(target):
    torch.export.save(exported_cnn(), target / "cnn.pt2")
    for name in OPS:
        if name.startswith("net"):
            onnx.save(MODEL, target / name)
        elif name != "cnn.pt2":
            shutil.copy(CONVERTED / name, target)


def test_a_double_click_opens_each(page, folder, browse):  # noqa: F811
    save_all(folder)
    (folder / "net.engine").write_bytes(b"ftrt" + bytes(20))
    item = browse()
    for name, op_type in OPS.items():
        item(name).dblclick()
        expect(page.locator(f"{GRAPH} .heading")).to_contain_text(name)
        page.locator(f"{GRAPH} [data-node]", has_text=op_type).last.dispatch_event("click")
        expect(page.locator(DETAILS)).to_contain_text(op_type)
    item("net.engine").dblclick()
    expect(page.locator(f"{TAB} [role=alert]")).to_contain_text("a TensorRT engine")


def test_the_command_draws_reports_and_compares_them(tmp_path):
    save_all(tmp_path)

    def run(*words):
        result = CliRunner().invoke(main, list(map(str, words)))
        assert result.exit_code == 0, result.output
        return result.output

    for name, op_type in OPS.items():
        run(tmp_path / name, "-o", tmp_path / "graph.svg")
        assert op_type in (tmp_path / "graph.svg").read_text()
        assert "No op differs" in run("diff", tmp_path / name, tmp_path / name)
    run(*(tmp_path / name for name in OPS), "-o", tmp_path / "report.html")
    assert all(name in (tmp_path / "report.html").read_text() for name in OPS)
