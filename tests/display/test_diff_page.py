"""The page of a diff by value: the answer, the chart, the table and both cards."""

import copy
import re

import onnx
import pytest
import torch
from playwright.sync_api import expect

import nbviz
from nbviz.scene import Scene
from nbviz.scene.document import subtitle
from nbviz.scene.overlays import overlay
from nbviz.scene.pairs import pair_cards
from tests.display.viewing import DETAILS, READY, badges, middle

LAYERS, FAULTY = 5, 2


def network(layers=LAYERS):
    torch.manual_seed(0)
    blocks = (torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Tanh()) for _ in range(layers))
    return torch.nn.Sequential(*blocks).eval()


def with_fault(model):
    faulty = copy.deepcopy(model)
    faulty[FAULTY][0].weight.data[7] *= 4
    return faulty


def as_onnx(model):
    node, nodes, weights = onnx.helper.make_node, [], []
    for n, (linear, _) in enumerate(model):
        named = {f"w{n}": linear.weight, f"b{n}": linear.bias}
        weights += [onnx.numpy_helper.from_array(w.detach().numpy(), k) for k, w in named.items()]
        nodes += (
            node("Gemm", [f"x{n}", *named], [f"h{n}"], transB=1),
            node("Tanh", [f"h{n}"], [f"x{n + 1}"]),
        )
    declare = onnx.helper.make_tensor_value_info
    ends = [[declare(name, onnx.TensorProto.FLOAT, [20, 32])] for name in ("x0", f"x{len(model)}")]
    graph = onnx.helper.make_graph(nodes, "exported", *ends, weights)
    opsets = [onnx.helper.make_opsetid("", 20)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)


@pytest.fixture(scope="module")
def x():
    return torch.randn(20, 32, generator=torch.Generator().manual_seed(1))


@pytest.fixture(scope="module")
def diff(x):
    return nbviz.diff(network(), as_onnx(with_fault(network())), x)


def test_it_opens_on_the_answer_with_one_graph(draw, diff):
    page = draw(diff)
    expect(page.locator(".banner").first).to_contain_text(
        re.compile(r"linear in 2\.0.*rtol.*\[\d+, 7\].*layer outputs")
    )
    expect(page.locator(".heading")).to_contain_text(f"→ exported{2 * LAYERS} ops")
    expect(page.locator(".node:is(.added, .removed)")).to_have_count(0)
    expect(page.locator(".node.selected")).to_have_attribute("data-node", "linear#4")
    expect(page.locator(".legend")).to_contain_text("Added error")
    expect(page.locator(f"{DETAILS} .pair").first.locator("> div > b")).to_have_text(
        ["after − before", "before", "after"]
    )


def test_the_chart_the_table_and_the_graph_lead_to_each_other(draw, diff):
    page = draw(diff)
    rows, selected = page.locator(".strip tbody tr"), page.locator(".node.selected")
    expect(rows.locator("td:first-child")).to_have_text([r["scope"] for r in diff.errors().rows])
    expect(page.locator(".strip tr[aria-current] td").first).to_have_text("2.0")
    rows.get_by_role("button", name="4.1").click()
    expect(selected).to_have_attribute("data-node", "tanh#9")
    dots = page.locator(".strip .dot")
    assert middle(page.locator(".strip .current")) == pytest.approx(middle(dots.last), abs=1)
    page.mouse.click(*middle(dots.first))
    expect(selected).to_have_attribute("data-node", "linear#0")
    expect(page.locator(".strip tr[aria-current] td").first).to_have_text("0.0")
    page.get_by_role("button", name="Weights", exact=True).click()
    expect(rows).to_contain_text([re.compile(r"2\.0\.weight.*\[7, :\]")])
    page.get_by_role("button", name="Table", exact=True).click()
    expect(page.locator(".table-pane .chart")).to_be_visible()


def test_colours_by_error_have_the_true_error(draw, diff, x):
    before, after = network()[:4](x), with_fault(network())[:4](x)
    error = ((after - before).norm() / before.norm()).item()
    [badge] = badges(draw(diff, color_by="error", expanded=True), "tanh#7")
    assert float(badge.removesuffix("%")) == pytest.approx(100 * error, rel=0.01)


def test_both_cards_have_one_scale(x):
    [pair] = nbviz.diff(torch.relu, lambda x: torch.relu(x) * 0.5, x).pairs[-1:]
    _, *sides = pair_cards(pair)
    strips = [re.findall(r"(\S+) <span[^>]*gradient[^>]*></span> ([^<]+)", c) for *_, c in sides]
    assert strips[0] == strips[1] != []


def test_unequal_inputs_are_said_first(draw, x):
    page = draw(nbviz.diff(nbviz.trace(network(), x), nbviz.trace(network(), -x)))
    expect(page.locator(".banner").first).to_contain_text("different inputs")


def test_sums_count_one_model(x):
    longer, shorter = (nbviz.trace(network(layers), x) for layers in (LAYERS, 3))
    both, alone = Scene(nbviz.diff(longer, shorter)), Scene(shorter)
    assert subtitle(both) == subtitle(alone)
    assert both.totals[both.root].parameters == alone.totals[alone.root].parameters
    for name in ("flops", "parameters"):
        assert sum(both.metrics[name].numbers.values()) == sum(alone.metrics[name].numbers.values())


def test_two_sets_of_weights_open_on_their_movement(x):
    models = (network(), with_fault(network()))
    widget = nbviz.show(nbviz.diff(*map(as_onnx, models)))
    before, after = (model[FAULTY][0].weight for model in models)
    moved = overlay(widget.scene, widget.color_by).numbers[widget.scene.node_of_op("Gemm#4")]
    assert moved == pytest.approx(((after - before).norm() / before.norm()).item())


def test_a_report_has_the_same_answer_and_tables_that_lead_into_its_graph(page, diff, tmp_path):
    page.goto(nbviz.report(diff, tmp_path / "r.html").as_uri())
    page.wait_for_selector(READY)
    expect(page.locator("p.finding").first).to_contain_text(diff.headline)
    expect(page.locator(".strip .chart")).to_be_visible()
    page.locator("details.table", has_text="Errors").get_by_role("link", name="4.1").click()
    expect(page.locator(".node.selected")).to_have_attribute("data-node", "tanh#9")
