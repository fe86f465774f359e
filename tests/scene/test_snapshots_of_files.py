"""The outline and first view of TFLite, Keras and torch.export files."""

from pathlib import Path

import pytest
import torch

import nbviz
from tests.formats.pt2.samples import exported_cnn
from tests.scene.test_snapshots import compare

CONVERTED = Path(__file__).parents[1] / "formats/converted"


def name_of(path):
    return f"{'tflite' if path.suffix == '.tflite' else 'keras'}_{path.stem}"


@pytest.mark.parametrize(
    "file",
    [
        "keras/pretrainedResnet.h5",
        "keras/str_ww_ref_model.h5",
        "tflite/kws_ref_model.tflite",
        "tflite/pretrainedResnet_quant.tflite",
        "tflite/vww_96_int8.tflite",
    ],
)
def test_published(file, corpus):
    compare(name_of(Path(file)), lambda: nbviz.load(corpus.parent / file))


@pytest.mark.parametrize("file", ["float16.tflite", "signatures.tflite", "keras2.keras"])
def test_converted(file):
    compare(name_of(Path(file)), lambda: nbviz.load(CONVERTED / file))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_exported(tmp_path):
    def build():
        torch.export.save(exported_cnn(), tmp_path / "cnn.pt2")
        return nbviz.load(tmp_path / "cnn.pt2")

    compare("pt2_cnn", build, ["torch"])
