"""Narrow screens, and views that are too large for a PNG."""

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

import nbviz
from nbviz.example import example_model
from tests.display.viewing import DETAILS, export, search
from tests.programs import transformer

pytestmark = pytest.mark.thorough

ACCENT = (0x25, 0x63, 0xEB)


def edges(locator):
    box = locator.bounding_box()
    return box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]


def assert_in_sight(page, selector):
    width, height = page.viewport_size.values()
    for element in page.locator(selector).all():
        left, top, right, bottom = edges(element)
        assert 0 <= left < right <= width and 0 <= top < bottom <= height, element


@pytest.mark.parametrize("size", [(390, 760), (390, 400), (600, 760), (800, 400)])
def test_everything_is_in_sight_and_nothing_covers_a_narrow_graph(draw, page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    draw(example_model(), color_by="parameters", selected="Gelu#62")
    assert_in_sight(
        page, ".toolbar :is(input, select, button):visible, .crumbs button, .legend > *"
    )
    _, top, _, bottom = edges(page.locator(".surface"))
    assert edges(page.locator(".crumbs"))[3] <= top < bottom <= edges(page.locator(".legend"))[1]
    expect(page.locator(".node.selected")).to_be_in_viewport()
    page.locator("input[type=search]").fill("MatMul")
    assert_in_sight(page, ".hits")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Export").click()
    assert_in_sight(page, ".position, .popup:visible")


def test_cards_fit_a_narrow_panel_and_selecting_does_not_move_the_graph(draw, page):
    page.set_viewport_size({"width": 390, "height": 760})
    inner = torch.nn.Sequential(torch.nn.Linear(99, 99), torch.nn.ReLU())
    draw(torch.nn.Sequential(inner, torch.nn.Tanh()), torch.randn(50, 99))
    before = edges(page.locator(".surface"))
    search(page, "linear")
    expect(page.locator(f"{DETAILS} img").first).to_be_attached()
    assert edges(page.locator(".surface")) == before
    assert page.locator(DETAILS).evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def selection_width(png):
    """The width of the selected box's outline, in pixels of the file."""
    return np.ptp((np.asarray(png) == ACCENT).all(-1).any(0).nonzero())


@pytest.mark.slow
@pytest.mark.parametrize(("zooms", "which"), [(0, "the part"), (10, "the middle of")])
def test_a_view_too_large_for_a_png_is_cut_and_says_so(draw, zooms, which):
    graph = nbviz.show(transformer(40), values=False, color_by="flops")
    graph.expanded = graph.groups
    page = draw(graph)
    search(page, graph.program.ops[len(graph.program.ops) // 2].id)
    width = int(page.locator(".node.selected > .box").get_attribute("width"))
    for _ in range(zooms):
        page.get_by_label("Zoom out").click()
    saved = export(page, "PNG")
    assert saved.suggested_filename.endswith("-part.png")
    assert selection_width(Image.open(saved.path()).convert("RGB")) >= width
    expect(page.locator(".footnotes")).to_contain_text(f"Saved {which}")
    assert export(page, "SVG").path().read_text("utf-8").count("data-node") > len(graph.program.ops)
    expect(page.locator(".footnotes")).not_to_contain_text("Saved")
