"""The fuzzer on TFLite, Keras, torch.export and ONNX text."""

import shutil
from pathlib import Path

import onnx
import pytest
import torch

from tests.formats.files.test_damage import check_seeds
from tests.formats.onnx.test_text import MODEL
from tests.formats.pt2.samples import exported_cnn

CONVERTED = Path(__file__).parents[1] / "converted"
NAMES = [
    "sparse.tflite",
    "signatures.tflite",
    "keras2.h5",
    "keras2.keras",
    "model.pt2",
    "model.onnxtxt",
    "model.textproto",
    "model.json",
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "seeds", [range(20), pytest.param(range(20, 120), marks=pytest.mark.thorough)], ids=len
)
def test_damaged_files(name, seeds, tmp_path):
    (folder := tmp_path / "sound").mkdir()
    if name.endswith(".pt2"):
        torch.export.save(exported_cnn(), folder / name)
    elif name.startswith("model"):
        onnx.save(MODEL, folder / name)
    else:
        shutil.copy(CONVERTED / name, folder)
    check_seeds(folder / name, seeds, tmp_path / "damaged")
