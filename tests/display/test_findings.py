"""What the viewer shows of values, NaN and faults."""

import re

import torch
from playwright.sync_api import expect

import nbviz
from tests.display.viewing import DETAILS


class Overflow(torch.nn.Module):
    def forward(self, x):
        grown = (x.abs() + 1000).exp()
        return grown / grown.sum()


def network(*middle):
    inner = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), *middle)
    return torch.nn.Sequential(torch.nn.Linear(4, 4), inner)


def test_opens_on_the_nan_and_leads_to_its_inf(draw):
    page = draw(network(Overflow()), torch.ones(2, 4))
    expect(page.locator(f"{DETAILS} h2")).to_contain_text("div")
    expect(page.locator(".node.selected")).to_be_in_viewport()
    page.get_by_role("button", name="Collapse").click()
    expect(page.locator('[data-node="1"] .badge')).to_have_text("NaN")
    expect(page.locator('[data-node="linear#0"] .badge')).to_have_count(0)
    page.get_by_role("button", name="Show the inf").click()
    expect(page.locator(f"{DETAILS} h2")).to_contain_text("exp")


def test_a_failing_op_is_red_with_its_shapes_and_message(draw):
    page = draw(network(torch.nn.Linear(5, 2)), torch.ones(3, 4))
    expect(page.locator(".node.op.problem > .box")).to_have_css("stroke", "rgb(198, 40, 40)")
    expect(page.locator(".banner")).to_contain_text("cannot be multiplied")
    expect(page.locator(DETAILS)).to_contain_text(
        re.compile("cannot be multiplied.*3×4.*2×5", re.S)
    )


def test_gradients_are_in_the_details(draw):
    page = draw(network(), torch.ones(2, 4), backward=True, loss=torch.sum, selected="linear#0")
    expect(page.locator(DETAILS).get_by_text("Gradient")).to_have_count(3)


def test_a_repeated_fetch_column_is_flagged(draw, corpus, tmp_path):
    source = (corpus / "pir_ifelse/model.json").read_text()
    broken, changes = re.subn(r'("D":)1(\},"N":"col")', r"\g<1>0\2", source)
    assert changes == 1
    (tmp_path / "model.json").write_text(broken)
    page = draw(nbviz.load(tmp_path / "model.json"))
    expect(page.locator(".node.output.problem").first).to_contain_text("col 0")
    expect(page.locator(f"{DETAILS} p.problem")).to_contain_text("col")


def test_a_diff_marks_changes_and_folds_the_rest(draw):
    def model(slope, *extra):
        torch.manual_seed(0)
        plain = [torch.nn.Tanh(), torch.nn.Linear(4, 4), torch.nn.Sigmoid(), torch.nn.GELU()]
        return torch.nn.Sequential(*plain, torch.nn.LeakyReLU(slope), torch.nn.SiLU(), *extra)

    x = torch.randn(8, 4)
    diff = nbviz.diff(nbviz.trace(model(0.1), x), nbviz.trace(model(0.3, torch.nn.ELU()), x))
    page = draw(diff)
    expect(page.locator(".node.op.changed")).to_contain_text("leaky_relu")
    expect(page.locator(".node.op.added")).to_contain_text("elu")
    expect(page.locator('[aria-expanded="false"]')).to_contain_text(
        "unchangedtanh, linear, sigmoid"
    )
    expect(page.locator(f"{DETAILS} .grid").first).to_contain_text("negative_slope0.10.3")
