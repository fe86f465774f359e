"""Whatever groups are open, boxes keep apart and edges keep out of them."""

import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

import nbviz
from tests.programs import tangle

FAULTS = Path(__file__).with_name("geometry_faults.js").read_text()


def check(draw, widget, seed, share):
    rng = random.Random(seed)
    widget.expanded = [group for group in widget.groups if rng.random() < share]
    page = draw(widget)
    # Boxes out of sight have no text until something needs all of the picture.
    page.get_by_role("button", name="Export").click()
    with page.expect_download():
        page.get_by_role("button", name="SVG").click()
    expect(page.locator("[data-node]:not(:has(text))")).to_have_count(0)
    found = page.evaluate(FAULTS)
    assert found["faults"] == []
    assert found["boxes"] > 2


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(12))
def test_tangles(draw, seed):
    check(draw, nbviz.show(tangle(seed, 90)), seed, share=[0.5, 0.8, 1][seed % 3])


@pytest.mark.parametrize("name", ["slanet_plus", "blazeface", "pir_ifelse"])
def test_corpus(draw, corpus, name):
    check(draw, nbviz.show(corpus / name), 0, share=0.8)


def test_minilm(draw, minilm):
    check(draw, nbviz.show(minilm, values=False), 0, share=1)
