"""Tensor cards in a real JupyterLab, which sanitises the outputs of an untrusted notebook."""

import io

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import nbviz
from nbviz.tensors import card_html, summarize

# What decides how a card looks, for each of its elements.
LOOK = """card => [card, ...card.querySelectorAll('*')].map(element => [
    element.tagName, element.getAttribute('src'), element.title, element.open, element.colSpan,
    [...element.style].sort().map(name => `${name}: ${element.style.getPropertyValue(name)}`),
])"""
# What only makes a card interactive.
UNWRAP = """() => document.querySelectorAll('.nbviz-tensor *').forEach(element => {
    if (element.matches('script, style')) element.remove();
    else if (element.tagName.includes('-')) element.replaceWith(...element.childNodes);
})"""


@pytest.fixture(scope="module")
def cards():
    noise = np.random.default_rng(0).normal(size=(6, 300, 300))
    noise[0, 150, 150] = np.nan
    views = [
        nbviz.tensor(noise[0], names=["$a$", "<b>"]),
        nbviz.tensor(noise),
        nbviz.tensor(noise[:2, :3, :3]),
        nbviz.tensor(noise.reshape(2, 3, 300, 300)[..., :16, :16], images=True),
        nbviz.tensor({"$w$": noise[0], "bias": np.zeros(3), "step": 3, "a.b" * 20: "x " * 99}),
    ]
    return [view._repr_html_() for view in views]


@pytest.mark.thorough
def test_cards_are_whole_when_untrusted_in_both_themes(lab, page, cards):
    path = lab.write("cards.ipynb", "")
    notebook = nbformat.read(path, 4)
    canary = '<p class="canary"><style></style></p>'
    notebook.cells[0].outputs = [
        nbformat.v4.new_output("display_data", {"text/html": html}) for html in [*cards, canary]
    ]
    nbformat.write(notebook, path)
    page.set_content("".join(cards))
    page.evaluate(UNWRAP)
    written = [card.evaluate(LOOK) for card in page.locator(".nbviz-tensor").all()]

    lab.open(page, "cards.ipynb")
    drawn = page.locator(".nbviz-tensor")
    expect(page.locator(".canary")).to_have_count(1)
    expect(page.locator(".canary style")).to_have_count(0)
    for card, expected in zip(drawn.all(), written, strict=True):
        assert card.evaluate(LOOK) == expected
    assert drawn.locator("img").evaluate_all("all => all.every(image => image.naturalWidth)")
    expect(drawn.first).to_contain_text("$a$")
    expect(drawn.last).to_contain_text("$w$")
    drawn.first.get_by_text("Values", exact=True).click()
    expect(drawn.first.locator("pre")).to_be_visible()

    for theme, is_light in (("Light", True), ("Dark", False)):
        lab.command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(page.locator("body")).to_have_attribute("data-jp-theme-light", str(is_light).lower())
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        picture = screenshot(drawn.first.get_by_alt_text("heat map"))
        assert (np.abs(picture - (232, 0, 232)).sum(-1) < 9).any(), "the NaN does not show"
        title = screenshot(drawn.first.locator("b").first).mean(-1)
        assert (np.median(title) > 128) == is_light
        assert np.ptp(title) > 150, "the text does not stand out"
    lab.command(page, "apputils:change-theme", theme="JupyterLab Light")


def test_compact_cards_fit_a_narrow_panel(page):
    noise = np.random.default_rng(0).normal(size=(16, 64, 3072))
    arrays = [noise, noise[0], noise[0, :16], noise[0, 0], noise[0, :4, :4] * 1e-9j]
    arrays += [np.full(8, 2**62), noise * 10.0 ** -np.arange(16)[:, None, None]]
    for array in arrays:
        card = card_html(summarize(array), compact=True)
        page.set_content(f'<main style="width:310px">{card}</main>')
        assert page.locator("main").evaluate("panel => panel.scrollWidth") == 310


def test_statistics_start_below_a_short_table(page):
    page.set_content(card_html(summarize(np.full((4, 1), np.inf)), compact=True))
    number = page.get_by_text("inf", exact=True).last.bounding_box()
    assert page.get_by_text("zeros").bounding_box()["y"] >= number["y"] + number["height"]


def screenshot(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB")).astype(int)


def test_a_slow_reading_shows_a_bar_until_it_is_done(lab, page):
    code = """
import os, time, nbviz, numpy as np
from nbviz.tensors import StoredArray

def read(offset, length):
    while offset == 2**21 and length > 1000 and not os.path.exists("go"):
        time.sleep(0.05)
    time.sleep(1.1 * (offset == 0 and length > 1000))
    return np.zeros(length, np.uint8)

nbviz.tensor(StoredArray(read, 0, (2**20,), np.dtype("f4"))).summary
"""
    lab.write("bar.ipynb", code)
    lab.open(page, "bar.ipynb")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    output = lab.cell(page, 0).locator(".jp-OutputArea").first
    expect(output).to_contain_text("Reading a tensor")
    (lab.root / "go").touch()
    expect(output.locator(".nbviz-tensor")).to_be_visible()
    expect(output).not_to_contain_text("Reading a tensor")
    assert output.locator(".nbviz-tensor").bounding_box()["y"] < output.bounding_box()["y"] + 8


@pytest.mark.parametrize("template", ["lab", "classic"])
def test_a_sanitised_export_shows_the_statistics_and_no_markup(lab, page, cards, template):
    path = lab.write("sanitised_cards.ipynb", "")
    notebook = nbformat.read(path, 4)
    notebook.cells[0].outputs = [
        nbformat.v4.new_output("display_data", {"text/html": html}) for html in cards
    ]
    nbformat.write(notebook, path)
    lab.jupyter("nbconvert", "--to", "html", "--sanitize-html", "--template", template, path)
    page.goto(path.with_suffix(".html").as_uri())
    text = page.locator("body").inner_text()
    assert "float64 300×300 · " in text and "bias: float64 3 · all 0" in text
    assert "<" not in text and "base64" not in text
