"""What a user gets from a graph in a real JupyterLab, with and without its kernel."""

import pytest
from playwright.sync_api import expect

from tests.display.viewing import DETAILS, READY, node, search

SETUP = "import nbviz, ipywidgets\nfrom nbviz.example import example_model\nmodel = example_model()"
SHOW = "graph = nbviz.show(model)\ngraph"
STATE = "print(graph.selected, 'layer.0/mlp' in graph.expanded)"
MLP = '[data-node="layer.0/mlp"]'


def check_interactive(viewer):
    """A search opens groups, a double-click closes one, and a weight has its card."""
    search(viewer, "layer.0.mlp.up.weight")
    expect(viewer.locator(MLP)).to_have_attribute("aria-expanded", "true")
    expect(viewer.locator(DETAILS)).to_contain_text("64×256")
    expect(viewer.locator(f"{DETAILS} img").first).to_be_visible()
    viewer.locator(MLP).dblclick(position={"x": 30, "y": 8})
    expect(viewer.locator(MLP)).to_have_attribute("aria-expanded", "false")


def check_picture(scope):
    picture = scope.locator('img[alt="Graph of example"]')
    expect(picture).to_be_visible()
    box = picture.bounding_box()
    assert box["width"] > 300 and box["height"] > 500


def check_sync(lab, page, viewer, state_cell, set_cell):
    search(viewer, "Gelu")
    expect(lab.run(page, state_cell)).to_have_text("Gelu#14 True", use_inner_text=True)
    lab.run(page, set_cell)
    expect(viewer.locator(f"{DETAILS} h2")).to_contain_text("Gather")
    expect(viewer.locator('[aria-expanded="true"]')).to_have_count(0)


RESET = "graph.selected = 'Gather#0'; graph.expanded = []"


def test_live_graph_syncs_both_ways_and_again_after_a_reload(lab, page):
    lab.write("live.ipynb", SETUP, SHOW, STATE, RESET)
    lab.open(page, "live.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(READY)
    check_interactive(viewer)
    check_sync(lab, page, viewer, 2, 3)

    lab.command(page, "docmanager:save")
    page.reload()
    lab.wait_until_idle(page)
    # The saved output has the first view; the kernel's later state replaces it.
    expect(viewer.locator(f"{DETAILS} h2")).to_contain_text("Gather")
    check_sync(lab, page, viewer, 2, 3)


def test_graph_in_a_vbox(lab, page):
    box = "graph = nbviz.show(model)\nipywidgets.VBox([ipywidgets.Label('above'), graph])"
    lab.write("box.ipynb", SETUP, box, STATE, RESET)
    lab.open(page, "box.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(f".widget-vbox {READY}")
    check_interactive(viewer)
    check_sync(lab, page, viewer, 2, 3)


def test_kernel_supplies_a_card_that_was_left_out(lab, page):
    lab.write("budget.ipynb", SETUP, "nbviz.show(model, card_budget=0)")
    lab.open(page, "budget.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(READY)
    check_interactive(viewer)
    lab.shut_down_kernels()
    search(viewer, "head.weight")
    expect(viewer.locator(DETAILS)).to_contain_text("This card was left out")


def test_an_error_in_python_reaches_the_viewer(lab, page):
    broken = """
weight = graph.program.var("head.weight")
weight._stored_summary, weight.stored = None, lambda: 1 / 0
"""
    lab.write("error.ipynb", SETUP, "graph = nbviz.show(model, card_budget=0)\ngraph", broken)
    lab.open(page, "error.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(READY)
    lab.run(page, 2)
    search(viewer, "head.weight")
    expect(viewer.locator(DETAILS)).to_contain_text("ZeroDivisionError: division by zero")


def test_saved_notebook_without_its_kernel_and_exported(lab, page):
    path = lab.write("saved.ipynb", SETUP, SHOW)
    lab.open(page, "saved.ipynb")
    lab.run(page, 0)
    expect(lab.run(page, 1).locator(READY)).to_be_visible()
    lab.command(page, "docmanager:save")
    page.goto("about:blank")
    lab.shut_down_kernels()
    lab.open(page, "saved.ipynb")
    check_interactive(page.locator(READY))

    lab.jupyter("nbconvert", "--to", "html", path)
    page.goto(path.with_suffix(".html").as_uri())
    check_interactive(page.locator(READY))


def test_executed_export_offline_and_with_scripts_off(lab, page, browser):
    path = lab.write("executed.ipynb", SETUP, SHOW, "nbviz.show(model, title='second')")
    lab.jupyter("nbconvert", "--to", "html", "--execute", path)
    page.goto(path.with_suffix(".html").as_uri())
    expect(page.locator(READY)).to_have_count(2)
    for viewer in page.locator(READY).all():
        check_interactive(viewer)
    with browser.new_context(java_script_enabled=False) as context:
        still = context.new_page()
        still.goto(path.with_suffix(".html").as_uri())
        check_picture(still)


def test_untrusted_notebook_shows_the_picture_and_nothing_else(lab, page):
    path = lab.write("untrusted.ipynb", SETUP, SHOW)
    lab.jupyter("nbconvert", "--to", "notebook", "--execute", "--inplace", path)
    lab.open(page, "untrusted.ipynb")
    output = lab.cell(page, 1).locator(".jp-OutputArea-output")
    check_picture(output)
    assert output.inner_text().strip() == ""
    expect(page.locator(READY)).to_have_count(0)


def test_graphs_are_independent_and_leave_the_notebook_its_wheel_and_cells(lab, page):
    lab.write("many.ipynb", SETUP, SHOW, "graph", "nbviz.show(model)")
    lab.open(page, "many.ipynb")
    lab.run(page, 0)
    first, again, other = (lab.run(page, cell).locator(READY) for cell in (1, 2, 3))
    search(first, "Gelu")
    search(again, "Softmax")
    expect(first.locator(f"{DETAILS} h2")).to_contain_text("Gelu")
    expect(again.locator(f"{DETAILS} h2")).to_contain_text("Softmax")
    expect(other.locator(f"{DETAILS} h2")).to_have_text("example")
    first.get_by_role("button", name="Collapse").click()
    expect(first.locator(MLP)).to_have_count(0)
    expect(again.locator(MLP)).to_have_count(1)

    node(first, "Gather#0").click()
    page.keyboard.type("ddbx")
    expect(page.locator(".jp-Notebook .jp-Cell")).to_have_count(4)
    top = first.bounding_box()["y"]
    page.mouse.wheel(0, 200)
    page.wait_for_function(
        "([element, top]) => element.getBoundingClientRect().top < top - 100",
        arg=[first.element_handle(), top],
    )


def test_theme_follows_jupyterlab(lab, page):
    lab.write("theme.ipynb", SETUP, SHOW)
    lab.open(page, "theme.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(f"{READY} .viewer")
    for theme, scheme in (("JupyterLab Dark", "dark"), ("JupyterLab Light", "light")):
        lab.command(page, "apputils:change-theme", theme=theme)
        expect(viewer).to_have_css("color-scheme", scheme)


def memory_after(lab, page, runs):
    """The bytes and the DOM nodes of the page, after running its second cell again and again."""
    devtools = page.context.new_cdp_session(page)
    for _ in range(runs):
        expect(lab.run(page, 1).locator(READY)).to_be_visible()
    for _ in range(3):
        devtools.send("HeapProfiler.collectGarbage")
    heap = devtools.send("Runtime.getHeapUsage")["usedSize"]
    return heap, devtools.send("Memory.getDOMCounters")["nodes"]


@pytest.mark.thorough
def test_containers_that_python_keeps_leave_no_viewer_in_the_page(lab, page):
    lab.write("kept.ipynb", SETUP, "ipywidgets.VBox([nbviz.show(model)])")
    lab.open(page, "kept.ipynb")
    lab.run(page, 0)
    _, nodes_before = memory_after(lab, page, runs=3)
    _, nodes_after = memory_after(lab, page, runs=10)
    assert nodes_after - nodes_before < 400  # One viewer has more.


@pytest.mark.thorough
def test_rerunning_a_cell_50_times_does_not_grow_the_page(lab, page):
    lab.write("rerun.ipynb", SETUP, SHOW, STATE, RESET)
    lab.open(page, "rerun.ipynb")
    lab.run(page, 0)
    heap_before, nodes_before = memory_after(lab, page, runs=10)
    heap_after, nodes_after = memory_after(lab, page, runs=50)
    assert page.evaluate("nbvizLinks.size") == 1
    # Fifty leaked outputs would be 9 MB. Some growth is JupyterLab's own, and compiled code.
    assert nodes_after - nodes_before < 400
    assert heap_after - heap_before < 3_000_000
    check_sync(lab, page, lab.cell(page, 1).locator(READY), 2, 3)


def test_colouring_and_focus_sync_both_ways(lab, page):
    own = "graph.color_by = {'Gelu#14': 7}; graph.focus = 'layer.0/mlp'"
    lab.write("colours.ipynb", SETUP, SHOW, own, "print(graph.color_by, graph.focus)")
    lab.open(page, "colours.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(READY)
    lab.run(page, 2)
    expect(viewer.locator("[data-node]")).to_have_count(5)
    expect(node(viewer, "Gelu#14").locator(".badge")).to_contain_text("7")
    viewer.get_by_label("Colour by").select_option("parameters")
    viewer.get_by_role("button", name="whole graph").click()
    expect(lab.run(page, 3)).to_contain_text("parameters None")
    viewer.get_by_label("Colour by").select_option("own")
    expect(lab.run(page, 3)).to_contain_text("{'Gelu#14': 7} None")


def test_resize_and_full_screen(lab, page):
    lab.write("size.ipynb", SETUP, "nbviz.show(model, height=400)")
    lab.open(page, "size.ipynb")
    lab.run(page, 0)
    viewer = lab.run(page, 1).locator(f"{READY} .viewer")
    box = viewer.bounding_box()
    x, y = box["x"] + box["width"] - 5, box["y"] + box["height"] - 5
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y + 100, steps=4)
    page.mouse.up()
    expect(viewer).to_have_css("height", "500px")
    viewer.get_by_role("button", name="Export and more").click()
    viewer.get_by_label("Full screen").click()
    expect(viewer).to_have_css("height", "1000px")
