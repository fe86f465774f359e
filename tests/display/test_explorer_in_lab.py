"""The explorer in a real JupyterLab, where a kernel or the server answers."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.display.exploring import Explorer
from tests.display.viewing import DETAILS, READY, search

SETUP = """
import gc, weakref, numpy as np, nbviz
%load_ext nbviz
x = np.random.default_rng(0).standard_normal((3, 4000, 300), dtype=np.float32)
"""
X = np.random.default_rng(0).standard_normal((3, 4000, 300), dtype=np.float32)


def test_a_large_card_is_exact_while_its_tensor_is_unchanged(lab, page):
    show = "nbviz.tensor(x, labels={1: [f't{at}' for at in range(4000)]})"
    lab.write("explored.ipynb", SETUP, show, "x[2, 3999, 7] += 1")
    lab.open(page, "explored.ipynb")
    lab.run(page, 0)
    explorer = Explorer(lab.run(page, 1))
    try:
        for theme, is_light in (("Dark", False), ("Light", True)):
            lab.command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
            expect(page.locator("body")).to_have_attribute(
                "data-jp-theme-light", str(is_light).lower()
            )
            expect(page.locator("#jupyterlab-splash")).to_have_count(0)
            explorer.button("Fit")
            explorer.hover(0.3, 0.6)
            assert isinstance(explorer.check(X)[1], slice)
            explorer.go([1, 3000, 200])
            # In the notebook, x would cut the cell and an arrow leave it.
            explorer.press("x", "ArrowDown", "PageDown", "ArrowLeft")
            assert explorer.check(X) == (2, 3001, 199)
            expect(explorer.tip).to_contain_text("t3001")
            explorer.hover(0.2, 0.2)
            assert all(isinstance(at, int) for at in explorer.check(X))
            bar = Image.open(io.BytesIO(explorer.element.locator(".head").screenshot()))
            assert (np.median(bar.convert("L")) > 128) == is_light
    finally:
        lab.command(page, "apputils:change-theme", theme="JupyterLab Light")
    expect(explorer.element.locator(".statistics")).to_contain_text(f"max ≈{X[2].max():.3g}")

    lab.run(page, 2)
    explorer.element.get_by_role("button", name="Fit").click()
    explorer.wait_for("pooled")
    expect(explorer.element).to_contain_text("has changed since this card was drawn")
    explorer.hover(0.99, 0.03)
    explorer.check(X)


def test_a_card_outlives_a_reload_and_frees_its_tensor_with_its_output(lab, page):
    show = "copy = x[0].copy(); held = weakref.ref(copy); display(copy); del copy"
    lab.write("freed.ipynb", SETUP, show, "gc.collect(); print('held', held() is not None)")
    lab.open(page, "freed.ipynb")
    lab.run(page, 0)
    expect(lab.run(page, 1).get_by_role("button", name="Explore")).to_be_visible()
    lab.command(page, "docmanager:save")
    lab.open(page, "freed.ipynb")
    page.wait_for_function("window.nbvizLinks?.size")
    explorer = Explorer(lab.cell(page, 1))
    explorer.button("min")
    assert X[0][explorer.check(X[0])] == X[0].min()
    expect(lab.run(page, 2)).to_contain_text("held True")
    lab.command(page, "notebook:clear-all-cell-outputs")
    page.evaluate("new Promise(done => setTimeout(done))")
    expect(lab.run(page, 2)).to_contain_text("held False")


def test_a_graph_gives_its_weights_until_they_are_trained(lab, page):
    show = """
import torch
model = torch.nn.Linear(300, 4000)
model.weight.data = torch.from_numpy(x[0])
nbviz.show(model, torch.ones(2, 300))
"""
    lab.write("weights.ipynb", SETUP, show, "model.weight.data[0, 0] = 0")
    lab.open(page, "weights.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(READY)
    search(viewer, "linear")
    weight = viewer.locator(f"{DETAILS} .value", has_text="4000×300")
    explorer = Explorer(weight)
    explorer.go([3999, 298])
    explorer.press("ArrowRight")
    assert explorer.check(X[0]) == (3999, 299)
    explorer.close()
    lab.run(page, 2)
    explorer = Explorer(weight, "pooled")
    expect(explorer.element).to_contain_text("has changed")
