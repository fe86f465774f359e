"""Searching for shapes and paths, and stepping through the hits."""

import pytest
import torch
from playwright.sync_api import expect

import nbviz
from nbviz.example import example_model
from tests.display.viewing import DETAILS, example, middle, node, search
from tests.programs import chain

SHAPES = {
    "hidden": ["batch_size", "sequence_length", 1536],
    "image": ["batch", 16, 256],
    "bias": [384],
    "heads": [None, 8, None, None],
    "types": [2, 384],
    "positions": [512, 384],
    "wide": [2, 3840],
    "padded": ["max_len", "2*n", 7],
    "loss": [],
}
QUERIES = {
    "batch×seq×1536": "hidden",
    "batch_size x sequence_length x 1536": "hidden",
    "float32 batch_size×sequence_length×1536": "hidden",
    "seqx1536": "hidden",
    "(None, None, 1536)": "hidden",
    "batchx16x256": "image",
    "16x256": "image",
    "[16, 256]": "",
    "[384]": "bias",
    "(384,)": "bias",
    "384": "bias positions types",
    "[-1, 8, -1, -1]": "heads",
    "?×8×?×?": "heads",
    "2x384": "types",
    "torch.Size([512, 384])": "positions",
    "float32[512,384]": "positions",
    "int64 512×384": "",
    "[-1, 384]": "",
    "max_lenx2*nx7": "padded",
    "[]": "loss",
    "/^2×384/": "types wide",
}


def hits(page, query):
    page.locator("input[type=search]").fill(query)
    return [text.strip() for text in page.locator(".hits button").all_text_contents()]


def test_shapes_are_found_as_drawn_or_typed_and_sizes_match_whole(draw):
    program = nbviz.Program()
    block = program.global_block()
    for at, (name, shape) in enumerate(SHAPES.items()):
        block.append_op(name, [], block.create_var(f"v{at}", shape, "float32"))
    page = draw(program)
    assert {query: " ".join(sorted(hits(page, query))) for query in QUERIES} == QUERIES


def test_every_shape_drawn_in_minilm_is_found(draw, minilm):
    page = draw(minilm)
    drawn = set(page.locator(".edge .shape").all_text_contents())
    assert "batch×seq×384" in drawn
    assert [shape for shape in drawn if not hits(page, shape)] == []
    assert hits(page, "2x384") == ["Gather token_type_embeddings"]


def test_paths_are_found_as_the_panel_and_the_crumbs_print_them(draw):
    page = draw(example_model(12), selected="Gelu#30")
    place = page.locator(f"{DETAILS} p").first.inner_text()
    assert place == "layer.1 › mlp"
    assert hits(page, f"{place} › Gelu") == hits(page, "layer.1>mlp>gelu") == ["Gelu"]
    crumbs = " › ".join(page.locator(".crumbs button").all_text_contents())
    assert "Gelu" in hits(page, crumbs)
    search(page, place)
    expect(page.locator(".node.selected")).to_have_attribute("data-node", "layer.1/mlp")


def test_a_number_in_a_path_matches_whole_and_the_panels_line_is_found(draw):
    inner = torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(12)))
    page = draw(torch.nn.Sequential(inner, torch.nn.ReLU()), torch.ones(2), selected="linear#1")
    line = page.locator(f"{DETAILS} p").first.inner_text()
    assert line.startswith("0 › 1 · Linear")
    assert hits(page, line) == hits(page, "0 › 1") == ["linear 0.1"]


def test_each_hit_is_centred_and_counted(draw):
    page = draw(example())
    box = page.locator("input[type=search]")
    box.fill("MatMul")
    total = page.locator(".hits [role=status]").inner_text().split()[0]
    steps = [("Enter", 1), ("Enter", 2), ("Enter", 3), *(("Shift+Enter", n) for n in (2, 1, total))]
    for key, position in steps:
        box.press(key)
        expect(page.get_by_text(f"{position} of {total}", exact=True)).to_be_visible()
        hit, surface = page.locator(".node.selected > .box"), page.locator(".surface")
        assert middle(hit) == pytest.approx(middle(surface), abs=2)
    box.fill("Gelu")
    expect(page.locator(".position")).to_be_empty()


@pytest.mark.parametrize("has_details", [False, True])
def test_with_text_on_the_text_goes_to_each_hit(draw, has_details):
    graph = example()
    page = draw(graph)
    page.get_by_role("button", name="Text", exact=True).click()
    pane = page.locator(".text-pane")
    pane.get_by_label("With details").set_checked(has_details)
    page.locator("input[type=search]").fill("Gelu")
    for op in (op for op in graph.program.ops if op.type == "Gelu"):
        page.locator("input[type=search]").press("Enter")
        expect(pane.locator("mark")).to_contain_text(
            f"= Gelu({'X=' * has_details}{op.input_vars[0].name})"
        )
        expect(pane.locator("mark")).to_be_in_viewport()
    assert pane.locator("pre").text_content().count("\n") == len(graph.program.ops) + 2


def test_a_text_that_was_left_out_gives_way_to_the_hit(draw):
    program = nbviz.load(chain(2100, seed=1))
    page = draw(program)
    page.get_by_role("button", name="Text", exact=True).click()
    expect(page.locator(".text-pane")).to_contain_text("left out")
    search(page, program.ops[1500].id)
    expect(page.locator(".text-pane")).to_be_hidden()
    expect(node(page, program.ops[1500].id)).to_be_in_viewport()
