"""A graph among the rest of JupyterLab: its keys, other widgets, other notebooks, no kernel."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.display.viewing import DETAILS, READY, node, search

pytestmark = pytest.mark.thorough

SETUP = """
import gc, weakref, nbviz, ipywidgets as w
from IPython.display import clear_output
from nbviz.example import example_model
m = example_model()
"""
SHOW = "g = nbviz.show(m, card_budget=0)\ng"
SELECTED = re.compile("selected")


@pytest.fixture
def notebook(lab, page, request):
    """Open a notebook of `SETUP`, which is run, and these cells. No console error may follow."""
    errors = []

    def open_cells(*cells):
        path = lab.write(f"{request.node.originalname}.ipynb", SETUP, *cells)
        lab.open(page, path.name)
        lab.run(page, 0)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        return path

    yield open_cells
    assert errors == []


def run_code(page, code):
    """Run code that is in no cell, and return what it printed."""
    return page.evaluate(
        """async (code) => {
            const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
            const future = kernel.requestExecute({ code, store_history: false });
            let text = "";
            future.onIOPub = ({ content }) => { text += content.text ?? content.evalue ?? ""; };
            await future.done;
            return text.trim();
        }""",
        code,
    )


def expect_printed(page, code, text):
    """The browser's messages take another way to the kernel than code, and may arrive later."""
    for _ in range(100):
        if run_code(page, code) == text:
            return
        page.wait_for_timeout(200)
    assert run_code(page, code) == text


def test_jupyterlab_keeps_its_shortcuts(lab, page, notebook):
    path = notebook(SHOW, "'last'")
    viewer = lab.run(page, 1).locator(READY)
    cells = page.locator(".jp-Notebook .jp-Cell")
    node(viewer, "Gather#0").click()
    with page.expect_response(
        lambda response: response.request.method == "PUT" and path.name in response.url
    ):
        page.keyboard.press("Control+s")
    assert "data-scene" in path.read_text()

    page.keyboard.press("Control+Shift+C")
    expect(page.locator(".jp-ModalCommandPalette")).to_be_visible()
    page.keyboard.press("Escape")

    # These mean something to the notebook too.
    node(viewer, "Gather#0").click()
    for key in (
        "ArrowDown",
        "Shift+ArrowDown",
        "Enter",
        "/",
        "x",
        "Control+a",
        "Control+Backspace",
    ):
        page.keyboard.press(key)
    page.keyboard.type("gelu\n")
    page.keyboard.press("Shift+Enter")
    expect(viewer.locator(DETAILS)).to_contain_text("Gelu#62")
    expect(cells).to_have_count(3)
    expect(page.locator(".jp-Cell.jp-mod-selected")).to_have_count(1)
    expect(cells.nth(1).locator(".jp-InputPrompt")).to_have_text("[2]:")

    node(viewer, "Gelu#62").click()
    page.keyboard.press("Shift+Enter")
    expect(cells.nth(1).locator(".jp-InputPrompt")).to_have_text("[3]:")

    node(viewer, "Gather#0").click()
    page.keyboard.press("Escape")
    expect(cells.nth(1)).to_be_focused()
    page.keyboard.press("b")
    expect(cells).to_have_count(4)


def test_the_extension_draws_programs_and_fx_graphs(lab, page, notebook):
    fx = "import torch\ntorch.fx.symbolic_trace(torch.nn.Linear(2, 3)).graph"
    notebook("%load_ext nbviz", "nbviz.load(m)", fx)
    lab.run(page, 1)
    expect(node(lab.run(page, 2).locator(READY), "Gather#0")).to_be_visible()
    expect(node(lab.run(page, 3).locator(READY), "linear#0")).to_be_visible()


def test_a_graph_has_room_in_every_container(lab, page, notebook):
    containers = [
        "w.HBox([nbviz.show(m), w.HTML('beside')])",
        "w.HBox([w.HTML('beside'), w.VBox([nbviz.show(m)])])",
        "w.HBox([nbviz.show(m), nbviz.show(m), w.HTML('beside')])",
        "w.HBox([w.interactive_output(lambda: display(nbviz.show(m)), {}), w.HTML('beside')])",
        "w.VBox([nbviz.show(m), w.HTML('beside')], layout={'align_items': 'center'})",
    ]
    notebook(*containers)
    for cell, code in enumerate(containers, 1):
        output = lab.run(page, cell)
        expect(output.locator(READY)).to_have_count(code.count("nbviz.show"))
        edge = output.bounding_box()["x"] + output.bounding_box()["width"]
        for part, least in ((f"{READY} .viewer", 500), (".widget-html-content", 30)):
            for box in (each.bounding_box() for each in output.locator(part).all()):
                assert box["width"] > least and box["x"] + box["width"] <= edge, code


def test_assigning_again_shows_again(lab, page, notebook):
    notebook(SHOW)
    viewer = lab.run(page, 1).locator(READY)
    gelu, far = node(viewer, "Gelu#14"), node(viewer, "Gelu#62")
    run_code(page, "g.selected = 'Gelu#14'; d = {'Gelu#14': 7}; g.color_by = d")
    expect(gelu.locator(".badge")).to_contain_text("7")
    for number, value in ((8, "d"), (9, "dict(d)"), (3, "(d, 'max')"), (4, "g.color_by")):
        run_code(page, f"d['Gelu#14'] = {number}; g.color_by = {value}")
        expect(gelu.locator(".badge")).to_contain_text(str(number))

    run_code(page, "g.focus = 'layer.0/mlp'; g.selected = 'Gelu#62'")
    expect(far).to_have_class(SELECTED)
    viewer.get_by_role("button", name="Collapse").click()
    expect_printed(page, "print(g.expanded)", "[]")
    run_code(page, "g.selected = 'Gelu#62'")
    expect(far).to_be_in_viewport()

    run_code(page, "g.expanded.clear(); g.expanded = g.expanded")
    expect(far).to_have_count(0)
    viewer.locator("[aria-expanded]").first.click()
    expect_printed(page, "print(g.selected)", "None")
    run_code(page, "g.selected = None")
    expect(viewer.locator(".selected")).to_have_count(0)

    run_code(page, "g.observe(lambda _: setattr(g, 'selected', 'Gelu#14'), 'selected')")
    node(viewer, "Gather#0").click()
    expect(gelu).to_have_class(SELECTED)
    expect(gelu).to_be_in_viewport()


@pytest.mark.parametrize("end", ["shutdown()", "session.kernel.restart()"])
def test_without_its_kernel_a_graph_is_as_if_reopened(lab, page, notebook, end):
    notebook(SHOW)
    viewer = lab.run(page, 1).locator(READY)
    search(viewer, "layer.0.mlp.up.weight")
    expect(viewer.locator(f"{DETAILS} img").first).to_be_visible()
    page.evaluate(f"jupyterapp.shell.currentWidget.sessionContext.{end}")
    search(viewer, "Gelu")
    search(viewer, "head.weight")
    expect(
        viewer.locator(DETAILS).get_by_text(re.compile("^This card was left out"))
    ).to_be_visible()


def test_a_copy_of_the_notebook_leaves_the_original_alone(lab, page, notebook):
    path = notebook(SHOW)
    search(lab.run(page, 1).locator(READY), "Gelu")
    expect_printed(page, "print(g.selected)", "Gelu#14")
    lab.command(page, "docmanager:save")
    shutil.copy(path, path.with_name("copy.ipynb"))
    lab.command(page, "docmanager:open", path="copy.ipynb")
    page.wait_for_function("jupyterapp.shell.currentWidget.context?.path == 'copy.ipynb'")
    shown = page.locator(f"{READY}:visible")
    search(shown, "head.weight")
    expect(shown.locator(DETAILS)).to_contain_text("This card was left out")

    lab.command(page, "docmanager:open", path=path.name)
    page.wait_for_function("jupyterapp.shell.currentWidget.context?.path != 'copy.ipynb'")
    assert run_code(page, "print(g.selected)") == "Gelu#14"
    search(shown, "Softmax")
    expect_printed(page, "print(g.selected[:7])", "Softmax")


FRESH = """
made = []
def fresh():
    graph = nbviz.show(example_model(), card_budget=0, title=f'number {len(made)}', height=400)
    made.append(weakref.ref(graph.program))
    return graph
"""
ALIVE = "gc.collect(); print([i for i, ref in enumerate(made) if ref() is not None])"


def check_only_one_lives(page, output, number):
    expect(output.locator(f"{READY} .heading b")).to_have_text(f"number {number}")
    expect_printed(page, ALIVE, f"[{number}]")
    page.wait_for_function("nbvizLinks.size == 1")
    search(output, "head.weight")
    expect(output.locator(f"{DETAILS} img").first).to_be_visible()


def test_old_graphs_are_freed_and_the_shown_one_works(lab, page, notebook):
    notebook(
        FRESH,
        "for _ in range(4):\n clear_output(wait=True)\n display(fresh())",
        "display(w.VBox([w.Label('above'), fresh()]))",
        "@w.interact(n=(0, 9))\ndef draw(n=0):\n return fresh()",
    )
    lab.run(page, 1)
    check_only_one_lives(page, lab.run(page, 2), 3)
    lab.command(page, "notebook:clear-cell-output")
    expect_printed(page, ALIVE, "[]")

    expect(lab.run(page, 3).locator(READY)).to_be_visible()
    check_only_one_lives(page, lab.run(page, 3), 5)
    page.evaluate(
        "jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel.source = '0'"
    )
    lab.run(page, 3)

    output = lab.run(page, 4)
    for number in (6, 7, 8):
        check_only_one_lives(page, output, number)
        output.get_by_role("slider").press("ArrowRight")
    check_only_one_lives(page, output, 9)
    check_only_one_lives(page, lab.run(page, 4), 10)


def test_deleting_a_cell_frees_its_graph_but_moving_does_not(lab, page, notebook):
    notebook(FRESH, "display(fresh())", "0")
    lab.run(page, 1)
    expect(lab.run(page, 2).locator(READY)).to_be_visible()
    for command in ("move-cell-up", "cut-cell", "paste-cell-above"):
        lab.command(page, f"notebook:{command}")
    expect(page.locator(READY)).to_be_visible()
    lab.run(page, 3)
    check_only_one_lives(page, page.locator(".jp-Notebook"), 0)

    assert "number 1" in lab.run(page, 1).locator(f"{READY} .heading").inner_text()
    lab.command(page, "notebook:delete-cell")
    lab.run(page, 2)
    expect_printed(page, ALIVE, "[]")


def test_a_held_container_works_when_it_is_shown_again_and_after_a_reload(lab, page, notebook):
    notebook(FRESH + "box = w.VBox([w.Label('above'), fresh()])", "display(box)")
    lab.run(page, 1)
    for _ in range(2):
        check_only_one_lives(page, lab.run(page, 2), 0)
    run_code(page, "box.children[0].value = 'changed'")
    expect(lab.cell(page, 2)).to_contain_text("changed")
    lab.command(page, "docmanager:save")
    page.reload()
    lab.wait_until_idle(page)
    check_only_one_lives(page, lab.cell(page, 2), 0)


@pytest.mark.parametrize("template", ["lab", "classic"])
def test_a_sanitised_export_shows_an_outline_and_no_source(lab, page, template):
    path = lab.write("sanitised.ipynb", SETUP, "nbviz.show(m, title='<b>mine</b>')")
    options = ("--to", "html", "--execute", "--sanitize-html", "--template", template)
    lab.jupyter("nbconvert", *options, path)
    page.goto(path.with_suffix(".html").as_uri())
    text = page.locator("body").inner_text()
    assert "<b>mine</b>\n  tokens" in text and "\n      attention" in text
    assert len(text) < 3000
