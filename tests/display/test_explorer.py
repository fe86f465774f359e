"""The explorer in saved pages, where no Python answers."""

import io

import numpy as np
import pytest
import torch
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

import nbviz
from tests.display.exploring import Explorer
from tests.display.viewing import DETAILS, search

WORDS = ["The", "<b>keys</b>", "$to$", "%23", "'old\"", "层", "are"]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


@pytest.fixture
def explore(page, tmp_path):
    def open_report(x, values="exact", **options):
        page.goto(nbviz.report(nbviz.tensor(x, **options), tmp_path / "card.html").as_uri())
        return Explorer(page, values)

    return open_report


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pointer_and_keys_give_the_index_its_labels_and_the_value(page, explore, scheme):
    page.emulate_media(color_scheme=scheme)
    x = noise(2, 3, 7, 7)
    explorer = explore(x, names="batch head query key", labels={"query": WORDS, "key": WORDS})
    explorer.press("ArrowDown", "ArrowRight", "ArrowRight", "PageDown", "PageDown", "PageDown")
    assert explorer.check(x) == (0, 2, 1, 2)
    expect(explorer.tip).to_contain_text("<b>keys</b> → $to$")
    explorer.hover(0.95, 0.5)
    assert explorer.check(x) == (0, 2, 6, 3)
    assert explorer.element.locator(".rows code").all_text_contents() == WORDS

    explorer.element.get_by_role("slider", name="batch").press("End")
    explorer.button("head 1")
    explorer.hover(0.05, 0.95)
    assert explorer.check(x) == (1, 1, 0, 6)
    figures = {"min": x[1, 1].min(), "max": x[1, 1].max(), "mean": x[1, 1].mean()}
    line = " · ".join(f"{name} ≈{value:.3g}" for name, value in figures.items())
    expect(explorer.element.locator(".statistics")).to_contain_text(line.replace("-", "−"))

    explorer.element.get_by_label("columns").select_option(label="head")
    explorer.element.get_by_label("rows").select_option(label="key")
    explorer.hover(0.5, 0.9)
    assert explorer.check(x) == (1, 2, 1, 3)

    picture = np.asarray(Image.open(io.BytesIO(explorer.element.screenshot())).convert("L"))
    assert (np.median(picture) > 128) == (scheme == "light")
    assert Axe().run(page).violations_count == 0
    explorer.plot.focus()
    explorer.close()
    expect(page.get_by_role("button", name="Explore")).to_be_focused()


def test_each_cell_has_the_colour_of_its_value(explore):
    x = np.array([[1, -1, 0], [np.nan, 0, 1]], np.float32)
    explorer = explore(x)
    picture = Image.open(io.BytesIO(explorer.plot.screenshot())).convert("RGB")
    colours = np.asarray(picture)[16::32, 16::32].astype(int)
    np.testing.assert_array_equal(
        np.sign((colours[..., 0] - colours[..., 2] + 50) // 100), np.nan_to_num(x)
    )
    assert colours[1, 0].tolist() == [232, 0, 232]


@pytest.mark.parametrize(
    "x",
    [
        np.array([2**63 - 1, 2**53 + 1, -5]),
        np.array([2**64 - 1, 0], np.uint64),
        np.array([0.1, 1e-45, 3.4028235e38, 123456792, np.inf, -np.inf, np.nan], np.float32),
        np.array([0.1 + 0.2, 5e-324, 1.7976931348623157e308]),
        np.array([0.1, 65504], np.float16),
        np.array([1 - 0.1j, 2.5j], np.complex64),
        np.array([True, False]),
    ],
    ids=lambda x: str(x.dtype),
)
def test_every_digit_of_every_dtype(explore, x):
    explorer = explore(x)
    explorer.press("ArrowLeft")
    for at in range(len(x)):
        assert explorer.check(x) == (at,)
        explorer.press("ArrowRight")


def test_what_is_no_plain_number_says_so(explore):
    for x, text in [
        (np.ma.masked_equal([1, 2], 1), "masked or not read"),
        (np.array([-0.0, 1]), "-0"),
        (torch.tensor([0.1, 1], dtype=torch.bfloat16), "0.100097656"),
        *[(np.ones(2, np.longdouble) / 4, "≈0.25")] * (np.dtype(np.longdouble).itemsize > 8),
    ]:
        explorer = explore(x)
        explorer.press("ArrowLeft")
        assert explorer.told()[0] == text


def test_zoom_drag_jump_and_copy(page, explore):
    x = noise(5000, 6)
    x[4321, 2], x[77, 5], x[3000, 1] = 9, -8, np.nan
    explorer = explore(x)
    explorer.hover(0.5, 0.1)
    rows, _ = explorer.check(x)
    assert rows.start <= 2500 < rows.stop + 20
    box = explorer.plot.bounding_box()
    left, top = box["x"] + 10, box["y"] + box["height"] / 2
    for _ in range(5):
        page.mouse.dblclick(left, top)
    page.mouse.move(left + 1, top)
    before, _ = explorer.check(x)
    assert abs(before - 2500) < 40
    page.mouse.down()
    page.mouse.move(left, top - 3 * 32, steps=3)
    page.mouse.up()
    page.mouse.move(left, top)
    assert explorer.check(x)[0] == before + 3

    for name, index in {"max": (4321, 2), "min": (77, 5), "first NaN": (3000, 1)}.items():
        explorer.button(name)
        assert explorer.check(x) == index
    explorer.go([-1, 3])
    assert explorer.check(x) == (4999, 3)
    explorer.go([5000, 3])
    expect(explorer.element.locator("input:invalid")).to_have_count(1)
    explorer.button("max")
    explorer.button("Copy index")
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("Control+v")
    expect(page.locator("textarea")).to_have_value("[4321, 2]")


@pytest.mark.parametrize("shape", [(700, 500), (40, 90, 70), (300_000,)])
def test_a_large_tensor_says_that_it_is_pooled(explore, shape):
    x = noise(*shape)
    explorer = explore(x, "pooled")
    expect(explorer.element).to_contain_text("These cells are pooled. Exact values need a running")
    for keys in (["ArrowRight"], ["PageDown", "Enter", "Shift+ArrowDown"]):
        explorer.press(*keys)
        assert x[explorer.check(x)].size > 1
    explorer.button("max")
    assert x[explorer.check(x)].max() == x.max()


def test_a_pooled_cell_of_joined_axes_names_a_part_that_has_its_value(explore):
    x = noise(64, 100, 3, 3)
    explorer = explore(x, "pooled")
    for across in np.linspace(0.01, 0.99, 7):
        explorer.hover(0.5, across)
        text, index = explorer.told()
        assert np.float32(text.removeprefix("pooled: ")) in x[index] and x[index].size <= 18


def test_a_click_on_a_picture_opens_that_card_or_its_gradient(page, tmp_path):
    x = torch.from_numpy(noise(40, 40))
    x.grad = x * 3
    page.goto(nbviz.report(x, tmp_path / "card.html").as_uri())
    page.get_by_text("Gradient").click()
    expect(page.get_by_role("button", name="Explore")).to_have_count(2)
    for at, array in enumerate([x, x.grad]):
        page.get_by_alt_text("heat map").nth(at).click()
        page.locator(".plot[aria-busy=false]").press("ArrowDown")
        assert np.float32(page.locator(".tip b").text_content().replace("−", "-")) == array[1, 0]
        page.keyboard.press("Escape")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_card_in_a_graph(draw, page, scheme):
    page.emulate_media(color_scheme=scheme)
    model = torch.nn.Sequential(torch.nn.Linear(200, 300), torch.nn.Tanh())
    x = torch.from_numpy(noise(30, 200))
    program = nbviz.trace(model, x)
    program["1"].output.measurement.labels = {0: [f"row{at}" for at in range(30)]}
    draw(program)
    search(page, "tanh")
    explorer = Explorer(page.locator(DETAILS))
    explorer.press("Shift+ArrowDown", "ArrowRight")
    assert explorer.check(model(x).detach().numpy()) == (10, 1)
    expect(explorer.tip).to_contain_text("row10")
    explorer.close()
    expect(page.locator(f"{DETAILS} h2")).to_contain_text("tanh")

    search(page, "0.weight")
    explorer = Explorer(page.locator(DETAILS), "pooled")
    explorer.hover(0.5, 0.5)
    assert isinstance(explorer.check(model[0].weight.detach().numpy())[0], slice)
