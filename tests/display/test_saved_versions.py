"""What users saved with an earlier version still opens. Each sample was made by that version."""

from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from tests.display.test_lab import check_interactive
from tests.display.viewing import READY


@pytest.mark.parametrize(
    "sample", sorted(Path(__file__).with_name("saved").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_saved_notebook_draws_beside_new_outputs(lab, page, sample):
    notebook = nbformat.read(sample, 4)
    notebook.cells += [nbformat.v4.new_code_cell(cell.source) for cell in notebook.cells]
    nbformat.write(notebook, lab.root / sample.name)
    lab.jupyter("trust", sample.name)
    lab.open(page, sample.name)
    new_graph, new_card = lab.run(page, 2).locator(READY), lab.run(page, 3)
    old_graph, old_card = lab.cell(page, 0).locator(READY), lab.cell(page, 1)
    tags = [graph.evaluate("element => element.localName") for graph in (old_graph, new_graph)]
    assert tags[0] != tags[1]
    for graph, card in ((old_graph, old_card), (new_graph, new_card)):
        check_interactive(graph)
        expect(card).to_contain_text("20×30")
        expect(card.locator("img").first).to_be_visible()
