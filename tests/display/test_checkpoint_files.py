"""Checkpoints in JupyterLab's file browser."""

import json
import pickle

import gguf
import numpy as np
import safetensors.numpy
import torch
from playwright.sync_api import expect

from tests.display.test_file_viewer import DETAILS, GRAPH, browse, folder  # noqa: F401
from tests.formats.checkpoints.test_gguf import write


def test_checkpoints_open_and_their_weights_are_read_on_a_click(page, folder, browse):  # noqa: F811
    weight = np.full((4, 32), 127, np.float32)
    for name in ("last.ckpt", "weights.bin"):
        torch.save({"fc.weight": torch.from_numpy(weight)}, folder / name)
    (folder / "net.pdparams").write_bytes(pickle.dumps({"fc.weight": weight}))
    kind = gguf.GGMLQuantizationType.Q8_0
    write(folder / "tiny.gguf", {"fc.weight": (gguf.quantize(weight, kind), kind)})
    safetensors.numpy.save_file({"fc.weight": weight}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architectures": ["Net"], "model_type": "net"}))
    item = browse()

    def check(title):
        expect(page.locator(f"{GRAPH} .heading")).to_contain_text(title)
        page.locator(f"{GRAPH} [data-node]", has_text="4×32").click()
        expect(page.locator(DETAILS)).to_contain_text("all 127")

    for name, title in [("last.ckpt",) * 2, ("net.pdparams",) * 2, ("tiny.gguf", "Tiny")]:
        item(name).dblclick()
        check(title)
    expect(page.locator(DETAILS)).to_contain_text("8.5 bits per weight")
    for name, title in [("config.json", "Net"), ("weights.bin",) * 2]:
        item(name).click(button="right")
        page.locator(".lm-Menu-itemLabel", has_text="Open With").click()
        page.locator(".lm-Menu-itemLabel", has_text="nbviz").click()
        check(title)
        assert (
            page.evaluate(f"jupyterapp.docRegistry.defaultWidgetFactory('{name}').name") != "nbviz"
        )
