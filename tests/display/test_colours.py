"""Colouring by numbers, in the viewer and in pictures."""

from xml.etree import ElementTree

import pytest
import torch
from playwright.sync_api import expect

import nbviz
from nbviz.example import example_model
from nbviz.render.static_view import on_white
from nbviz.scene.overlays import HEAT, NONFINITE, ZERO
from tests.display.viewing import DETAILS, READY, Apply, badges, export, node
from tests.published import pretrained


def tint(page, node_id):
    return node(page, node_id).locator(".tint").get_attribute("fill")


def words(path):
    return set(ElementTree.parse(path).getroot().itertext())


def assert_pictures_agree(page, graph, folder):
    """The viewer's badges and colours are in its own SVG, in Python's, and in DOT."""
    shown = set(page.locator(".badge").all_text_contents())
    key = {
        *page.locator(".swatch").all_text_contents(),
        page.locator(".legend div").first.inner_text(),
    }
    svg, dot = (nbviz.export(graph, folder / f"graph.{suffix}") for suffix in ("svg", "dot"))
    assert shown | key <= words(svg) & words(export(page, "SVG").path())
    assert [badge for badge in shown if badge not in dot.read_text("utf-8")] == []
    for box in page.locator(".tint").all():
        fill = on_white(box.get_attribute("fill"), float(box.get_attribute("fill-opacity")))
        assert fill in svg.read_text("utf-8") and fill in dot.read_text("utf-8")


def with_dead_layer(**options):
    torch.manual_seed(0)
    dead = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
    dead[0].bias.data.fill_(-100)
    model = torch.nn.Sequential(dead, torch.nn.Linear(4, 4), Apply(lambda x: x * 1000))
    return nbviz.show(model, torch.randn(3, 4), backward=True, loss=torch.sum, **options)


@pytest.mark.parametrize(
    ("color_by", "dead", "alive"),
    [("gradient", "linear#0", "relu#1"), ("range", "relu#1", "linear#0")],
)
def test_exactly_zero_is_marked_and_leaves_the_scale_alone(draw, tmp_path, color_by, dead, alive):
    graph = with_dead_layer(color_by=color_by, expanded=["0"])
    page = draw(graph)
    assert (badges(page, dead), tint(page, dead), tint(page, alive)) == (["0"], ZERO, HEAT)
    expect(page.locator(".legend")).to_contain_text("(log scale)")
    expect(page.locator(".swatch")).to_have_text("exactly 0")
    assert_pictures_agree(page, graph, tmp_path)
    page.get_by_role("button", name="Collapse").click()
    assert badges(page, "0")[1:] == ["has 0"]
    graph.expanded = []
    assert_pictures_agree(page, graph, tmp_path)


def test_all_zeros_need_no_scale(draw, tmp_path):
    graph = nbviz.show(torch.nn.ReLU(), torch.zeros(3), color_by="range")
    page = draw(graph)
    assert badges(page, "relu#0") == ["0"]
    expect(page.locator(".ramp")).to_have_count(0)
    assert_pictures_agree(page, graph, tmp_path)


def test_the_table_sorted_upwards_begins_with_the_smallest_of_all(draw):
    program = nbviz.load(example_model())
    page = draw(program, color_by={op.id: at for at, op in enumerate(program.ops)})
    page.get_by_role("button", name="value ▾").click()
    expect(page.locator(f"{DETAILS} td:last-child").first).to_have_text("0")


@pytest.mark.parametrize(
    ("function", "badge", "meaning"),
    [(lambda x: x.abs().sqrt(), "grad NaN", "NaN"), (lambda x: (x + 0).sqrt(), "inf", "inf")],
)
def test_a_gradient_that_is_not_finite_has_no_healthy_norm(
    draw, tmp_path, function, badge, meaning
):
    model = torch.nn.Sequential(
        torch.nn.Sequential(torch.nn.Tanh(), Apply(function)), torch.nn.ELU()
    )
    x = torch.tensor([0.0, 1, 2])
    graph = nbviz.show(model, x, backward=True, loss=torch.sum, color_by="gradient")
    page = draw(graph)
    assert (badges(page, "tanh#0"), tint(page, "tanh#0")) == ([badge], NONFINITE)
    assert tint(page, "elu#3") == HEAT
    expect(page.locator(".swatch")).to_contain_text(meaning)
    assert_pictures_agree(page, graph, tmp_path)
    page.get_by_role("button", name="Collapse").click()
    assert (badges(page, "0"), tint(page, "0")) == ([badge], NONFINITE)


@pytest.mark.slow
@pytest.mark.network
def test_blocks_of_gpt2_with_eager_attention_can_be_compared(draw, tmp_path):
    from transformers import GPT2Model

    model = pretrained(GPT2Model, "openai-community/gpt2", attn_implementation="eager").eval()
    graph = nbviz.show(model, torch.arange(40)[None], {"use_cache": False}, color_by="range")
    graph.expanded = [group for group in graph.groups if group not in {f"h.{n}" for n in range(12)}]
    page = draw(graph)
    page.get_by_role("button", name="Fit").click()
    shown = [float(*badges(page, f"h.{n}")) for n in range(12)]
    assert len(set(shown)) == 12 and max(shown) < 1e6
    expect(page.locator(".swatch")).to_have_count(0)
    assert_pictures_agree(page, graph, tmp_path)


def test_the_choice_of_how_groups_combine_reaches_pages_reports_and_pictures(draw, tmp_path):
    decibels = {"layer.0.attention": 41.5, "layer.0.mlp": -12.5}
    graph = nbviz.show(example_model(), color_by=decibels)
    graph.expanded = graph.groups[:1]
    assert badges(draw(graph), "layer.0") == ["29.0"]
    graph.color_by = decibels, "min"
    page = draw(graph)
    assert badges(page, "layer.0") == ["−12.5"]
    expect(page.locator(".legend")).to_contain_text("smallest in each group")
    assert_pictures_agree(page, graph, tmp_path)
    page.set_content(nbviz.report(graph, tmp_path / "r.html", values=False).read_text("utf-8"))
    page.wait_for_selector(READY)
    assert badges(page, "layer.0") == ["−12.5"]


def test_a_count_of_flops_has_one_unit_everywhere(draw):
    model = torch.nn.Linear(50_000, 25_000, bias=False, device="meta")
    graph = nbviz.show(model, torch.ones(1, 50_000), color_by="flops", selected="linear#0")
    page = draw(graph)
    expect(page.locator(".heading")).to_contain_text("2.5 GFLOPs")
    expect(page.locator('[data-node="linear#0"]')).to_contain_text("2.5G")
    page.locator(DETAILS).get_by_text("Cost").click()
    expect(page.locator(DETAILS)).to_contain_text("2.5G")
