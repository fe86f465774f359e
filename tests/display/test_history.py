"""A watched run in pages, notebooks and JupyterLab's file browser."""

import io

import nbformat
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from playwright.sync_api import expect

import nbviz
from nbviz.history.log import Log
from nbviz.history.records import Model, Part, Series, Session
from nbviz.hosts.cli import main
from tests.watching.loops import Net, diverge, seeded, watched

READY = '.nbviz-history[data-state="ready"]'


@pytest.fixture(scope="module")
def diverged(tmp_path_factory):
    model, path = seeded(Net, 16, 3), tmp_path_factory.mktemp("run") / "run.nbviz"
    optimizer = torch.optim.Adam(model.parameters())
    with pytest.warns(RuntimeWarning), nbviz.watch(model, optimizer, path=path) as history:
        diverge(model, optimizer, history)
    return history, path


def opened(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector(READY)
    return page.locator(".timeline").first


def shown_number(timeline):
    return float(timeline.locator(".below .readout b").inner_text().replace("%", "e-2"))


def test_the_slider_the_map_the_graph_and_the_curve_follow_each_other(page, diverged, tmp_path):
    history, path = diverged
    assert CliRunner().invoke(main, [str(path), "-o", str(tmp_path / "a.html")]).exit_code == 0
    timeline = opened(page, tmp_path / "a.html")
    expect(timeline).to_contain_text(history.first_bad.message)

    timeline.get_by_role("slider").fill("7")
    expect(page.locator(".legend")).to_contain_text("At step 7")
    stem = page.locator("[data-node]", has_text="stem").last
    stem.click()
    expect(timeline.locator(".below")).to_contain_text("at step 7 · stem: largest magnitude")
    assert shown_number(timeline) == pytest.approx(history.series("stem", "activation")[7], 0.01)
    expect(stem).to_contain_text(timeline.locator(".below .readout b").inner_text())

    timeline.get_by_role("button", name="weight", exact=True).click()
    assert shown_number(timeline) == pytest.approx(history.series("stem.weight", "weight")[7], 0.01)
    canvas = timeline.locator("canvas")
    canvas.click(position={"x": 1, "y": canvas.bounding_box()["height"] - 1})
    expect(timeline.locator(".below")).to_contain_text("at step 0 · head.bias")
    expect(page.locator('[data-panel="details"]')).to_contain_text("head · Linear")

    timeline.get_by_label("Curve").select_option("loss")
    assert shown_number(timeline) == pytest.approx(history.series("loss")[0], 0.01)

    timeline.get_by_role("button", name="Open that step's trace").click()
    expect(page.get_by_text(f"Net, step {history.first_bad.step}").first).to_be_visible()
    timeline.get_by_role("button", name="Back to the run's graph").click()
    expect(stem).to_be_visible()


def test_a_spike_of_one_step_stays_visible_among_a_million(page, tmp_path):
    names = [f"layer{at}" for at in range(3)]
    log = Log(Model("<b>Net</b>", "torch", tuple(Part("module", name, "Linear") for name in names)))
    log.sessions.append(Session(0, 1, 1_000_000))
    for name in names:
        log.place(Series(name, "activation"))
    values = np.ones((1_000_000, 3))
    values[654_321, 1] = 5000
    for start in range(0, len(values), 10_000):
        log.columns.put(np.arange(start, start + 10_000), values[start : start + 10_000])
    page.set_viewport_size({"width": 520, "height": 900})  # The map has fewer pixels than columns.
    timeline = opened(page, nbviz.show(nbviz.History(log)).save(tmp_path / "a.html"))
    expect(timeline).to_contain_text("<b>Net</b>")
    expect(timeline).to_contain_text("The output of layer1 reached 5000")
    timeline.get_by_role("slider").fill("0")
    blue = np.asarray(Image.open(io.BytesIO(timeline.locator("canvas").screenshot())))[..., 2]
    row = blue[len(blue) // 2, 5:-5]
    assert row.min() < 100
    assert (np.flatnonzero(row < 100) + 5) / blue.shape[1] == pytest.approx(0.654, abs=0.01)
    timeline.get_by_label("Steps shown").select_option("latest steps")
    timeline.get_by_role("slider").press("End")
    expect(timeline.locator(".step")).to_have_text("step 999,999")


def test_a_report_holds_runs(page, diverged, tmp_path):
    history, path = diverged
    items = {"Sound": watched(3), "Diverged": path, "Empty": watched(0)}
    opened(page, nbviz.report(items, tmp_path / "a.html"))
    expect(page.locator(READY)).to_have_count(3)
    expect(page.locator(".timeline").nth(1)).to_contain_text(history.first_bad.message)


def test_without_values_a_page_has_the_graph_alone(diverged):
    html = nbviz.show(diverged[0], values=False).to_html()
    assert "nbviz-history" not in html
    assert "Step " + str(diverged[0].first_bad.step) not in html


TRAINING = """
import pathlib, time, torch, nbviz
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())
optimizer = torch.optim.SGD(model.parameters(), 0.01)
history = nbviz.watch(model, optimizer, path="live.nbviz")
history
"""
LOOP = """
while not pathlib.Path("stop-watching").exists():
    model(torch.randn(4)).sum().backward()
    optimizer.step()
    time.sleep(0.01)
"""


def test_it_keeps_up_with_a_busy_kernel_and_opens_from_its_file(page, lab):
    notebook = lab.write("watch.ipynb", TRAINING, LOOP, "print(history)", "history.close()")
    lab.open(page, notebook.name)
    heading = lab.run(page, 0).locator(f"{READY} .timeline .heading")
    expect(heading).to_contain_text("0 steps · recording")
    page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 1")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    for _ in range(2):
        expect(heading).not_to_have_text(heading.text_content())
    (lab.root / "stop-watching").touch()
    steps = lab.run(page, 2).inner_text().split(", ")[1].split(")")[0]
    expect(heading).to_contain_text(f"{steps} · recording")

    lab.command(page, "docmanager:save")
    assert len(nbformat.read(notebook, 4).cells[0].outputs) == 2
    lab.run(page, 3)
    expect(heading).to_have_text(f"Sequential{steps}")
    lab.command(page, "docmanager:save")
    lab.shut_down_kernels()
    lab.open(page, notebook.name)
    expect(heading).to_have_text(f"Sequential{steps}")

    lab.command(page, "docmanager:open", path="live.nbviz")
    expect(page.locator(f".nbviz-file {READY} .timeline")).to_contain_text(steps)
