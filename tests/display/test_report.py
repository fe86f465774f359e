import base64
import html
import io
import json
import pickle
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import onnx
import pypdfium2
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import nbviz
from nbviz.example import example_model
from tests.display.viewing import documents

HOSTILE = "</script></style><img src=x onerror=\"console.log('ran')\">&amp;{{7*7}}'"


def feeds():
    return np.arange(16)[None], np.zeros((16, 16), np.float32)


def everything(path):
    """A page's text, with what it holds packed."""
    html = path.read_text()
    pictures = re.findall(r"image/svg\+xml;base64,([^\"]+)", html)
    unpacked = [base64.b64decode(picture).decode() for picture in pictures]
    return html + json.dumps(documents(html), ensure_ascii=False) + "".join(unpacked)


def headings(path):
    return [html.unescape(text) for text in re.findall(r"<h[2-6]>(.*?)</h", path.read_text())]


@pytest.fixture(scope="module")
def items():
    tokens, mask = feeds()
    mask[3] = -np.inf
    weights = {f"w{i}": np.linspace(-1, i, 600).reshape(20, 30) for i in range(40)}
    return {
        "Notes": "First line.\nSecond line.",
        "Trace": nbviz.trace(example_model(2), (tokens, mask)),
        "View": nbviz.show(example_model(2), expanded=[], color_by="parameters"),
        "Diff": nbviz.diff(example_model(1), example_model(2)),
        "Tensors": {"One": nbviz.tensor(np.linspace(-1, 1, 4096).reshape(64, 64)), "Many": weights},
    }


@pytest.fixture(scope="module")
def written(items, tmp_path_factory):
    return nbviz.report(items, tmp_path_factory.mktemp("report") / "report.html", title="Run 7")


@pytest.fixture
def visit(page):
    """Open a report from disk. The test fails if it logs or fetches anything."""
    noise = []
    page.on("console", lambda message: noise.append(message.text))
    page.on("request", lambda request: noise.append(request.url))
    allowed = ["data:"]

    def open_report(path):
        allowed.append(path.as_uri())
        page.goto(path.as_uri())
        expect(page.locator('.nbviz[data-state="ready"]')).to_have_count(
            len(documents(path.read_text()))
        )
        return page

    yield open_report
    assert [line for line in noise if not line.startswith(tuple(allowed))] == []


def test_a_report_has_contents_overviews_and_live_graphs(written, items, visit):
    page = visit(written)
    assert page.title() == "Run 7"
    assert written.read_text().count('.get("nbviz-graph-') == 1
    contents = page.get_by_role("navigation", name="Contents").get_by_role("link")
    assert contents.all_inner_texts() == [*items, "One", "Many"]
    contents.last.click()
    expect(page.get_by_role("heading", name="Many")).to_be_in_viewport()

    model, trace = example_model(2), page.locator("#section-2")
    tables = {
        table.locator("summary b").inner_text(): table.text_content()
        for table in trace.locator("details.table").all()
    }
    assert "tokensint641×160 … 15" in tables["Inputs"]
    assert "logitsfloat321×16×256" in tables["Outputs"]
    assert f"in {len(model.graph.initializer)} tensors" in tables["Parameters"]
    assert (
        f"MatMullinear{[n.op_type for n in model.graph.node].count('MatMul')}"
        in tables["Op counts"]
    )
    assert "layer.0 › attention › Softmax" in tables["With NaN"]
    expect(trace.locator(".finding")).to_contain_text("NaN began in Softmax")

    closed = page.locator('#graph-2 [data-node][aria-expanded="false"]')
    expect(page.locator('#graph-2 [aria-expanded="true"][data-node]')).to_have_count(0)
    closed.first.dblclick()
    expect(page.locator('#graph-2 [aria-expanded="true"][data-node]')).to_have_count(1)


def test_a_link_in_the_overview_selects_its_op(written, items, visit):
    page = visit(written)
    page.get_by_role("link", name="Gelu", exact=True).first.click()
    gelu = next(op for op in items["Trace"].ops if op.type == "Gelu")
    assert unquote(page.url).endswith(f"#graph-1={gelu.id}")
    expect(page.locator('#graph-1 [data-panel="details"]')).to_contain_text("Gelu")


def test_a_link_leads_to_its_op_a_second_time(written, visit):
    page = visit(written)
    page.set_viewport_size({"width": 1400, "height": 300})
    for _ in range(3):
        link = page.get_by_role("link", name="Gelu", exact=True).first
        page.evaluate("scrollTo(0, 0)")
        expect(page.locator("#graph-1")).not_to_be_in_viewport()
        link.dispatch_event("click")
        expect(page.locator("#graph-1")).to_be_in_viewport(ratio=0.9)


@pytest.mark.thorough
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(written, visit, page, theme):
    page.emulate_media(color_scheme=theme)
    visit(written)
    paper = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (paper == "rgb(255, 255, 255)") == (theme == "light")
    result = Axe().run(page).response
    assert result["passes"]
    serious = [v for v in result["violations"] if v["impact"] in ("serious", "critical")]
    assert [(v["id"], node["target"]) for v in serious for node in v["nodes"]] == []


def test_without_scripts_each_graph_is_a_picture(written, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(written.as_uri())
        pictures = page.locator(".nbviz > img").all()
        assert [picture.bounding_box()["height"] > 200 for picture in pictures] == [True] * 3
        expect(page.locator(".nbviz-tensor img").first).to_be_visible()


def test_print_has_pictures_and_closed_tables_on_white(written, visit, page):
    page.emulate_media(color_scheme="dark", media="print")
    visit(written)
    expect(page.locator("input[type=search]:visible")).to_have_count(0)
    sheets = pypdfium2.PdfDocument(io.BytesIO(page.pdf(format="A4")))
    text = "".join(sheet.get_textpage().get_text_range() for sheet in sheets)
    for words in ("layer.1.mlp.down.weight", "Parameters, summed", "w39"):
        assert words in text
    assert sheets[0].render(scale=0.2).to_numpy().mean() > 220


def test_the_same_input_gives_the_same_bytes(items, written, tmp_path):
    again = nbviz.report(items, tmp_path / "again.html", title="Run 7")
    assert again.read_bytes() == written.read_bytes()
    assert list(tmp_path.iterdir()) == [again]


def test_a_failure_keeps_the_old_report(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    looped = ["text"]
    looped.append(looped)
    for bad, cause in [([np.ones(2), object()], "type object"), ([], "one item"), (looped, "deep")]:
        with pytest.raises(nbviz.NbvizError, match=cause):
            nbviz.report(bad, path)
    with pytest.raises(nbviz.NbvizError, match=r"\.html"):
        nbviz.report("text", tmp_path / "model.onnx")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_items_become_the_sections_that_users_expect(tmp_path):
    path, model, x = tmp_path / "r.html", tmp_path / "net.onnx", np.ones(3)
    onnx.save(example_model(1), model)
    np.save(tmp_path / "x.npy", x)
    listed = ["words", model, str(model), tmp_path / "x.npy", x, {"a": x}]
    expected = ["net.onnx", "net.onnx (2)", "x.npy", "Tensor", "Tensors"]
    assert headings(nbviz.report(listed, path)) == expected
    assert headings(nbviz.report({"a": x, 2: ["caption", x]}, path)) == ["a", "2"]
    assert headings(nbviz.report({f"w{i}": x for i in range(17)}, path, title="T")) == ["Tensors"]
    assert "nbviz-graph-" not in path.read_text()


def test_a_table_is_an_item_and_sorts(tmp_path, visit):
    table = nbviz.Table([{"run": "a", "loss": 731.25}, {"run": "b", "loss": 900.0}], title="Runs")
    page = visit(nbviz.report({"All": table}, tmp_path / "r.html"))
    page.get_by_role("button", name="loss").click()
    expect(page.locator("td:first-child")).to_have_text(["b", "a"])
    assert "731" not in nbviz.report(table, tmp_path / "r.html", values=False).read_text()


def test_nan_in_a_stored_weight_is_found(tmp_path):
    program = nbviz.Program()
    block = program.global_block()
    block.create_var("w", role="parameter", value=np.array([1, np.nan]))
    block.append_op("relu", {"X": "w"}, {"Out": "y"})
    assert "With NaN" in nbviz.report(program, tmp_path / "r.html").read_text()


def marked_model(value):
    """Every weight and constant of this model is `value`."""

    def full(name, *shape):
        return onnx.numpy_helper.from_array(np.full(shape, value, np.float32), name)

    node, declare = onnx.helper.make_node, onnx.helper.make_tensor_value_info
    nodes = [
        node("Constant", [], ["c"], value=full("c", 1)),
        node("Mul", ["x", "w"], ["a"]),
        node("Add", ["a", "c"], ["y"]),
    ]
    ends = [[declare(name, onnx.TensorProto.FLOAT, [4, 4])] for name in "xy"]
    graph = onnx.helper.make_graph(nodes, "marked", *ends, [full("w", 4, 4)])
    opsets = [onnx.helper.make_opsetid("", 20)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)


def test_without_values_the_bytes_do_not_depend_on_any_value(tmp_path):
    def write(value, values):
        x = np.full((4, 4), value, np.float32)
        before, after = (nbviz.trace(marked_model(v), x, values="full") for v in (value, 3 * value))
        items = {
            "program": before,
            "widget": nbviz.show(before, color_by="range"),
            "diff": nbviz.diff(before, after),
            "diff widget": nbviz.show(nbviz.diff(before, after)),
            "tensors": [x, nbviz.tensor(x), nbviz.tensor(x).summary, value, "text"],
            "container": {"x": x, "loss": value, "history": [value, value]},
        }
        return everything(nbviz.report(items, tmp_path / "r.html", values=values))

    assert "731.25" in write(731.25, values=True)
    bare = write(731.25, values=False)
    assert "4×4" in bare
    assert bare == write(0.0625, values=False)


def test_a_widget_without_values_stays_without(tmp_path):
    widget = nbviz.show(marked_model(731.25), values=False)
    assert "731.25" not in everything(nbviz.report(widget, tmp_path / "r.html"))


def test_users_text_stays_text(tmp_path, visit):
    program = nbviz.Program(HOSTILE)
    block = program.global_block()
    program.feeds.append(block.create_var(HOSTILE, [HOSTILE], "float32"))
    block.append_op(HOSTILE, {HOSTILE: HOSTILE}, {"Out": "y"}, {HOSTILE: HOSTILE}, scope=HOSTILE)
    program.notes.append(HOSTILE)
    parts = [HOSTILE, program, nbviz.diff(nbviz.Program(), program), {HOSTILE: np.ones(2)}]
    for values in (True, False):
        items = {HOSTILE: parts, "More": {"note": HOSTILE}}
        path = nbviz.report(items, tmp_path / "r.html", title=HOSTILE, values=values)
        page = visit(path)
        assert page.title() == HOSTILE
        for place in ("h1", "#section-1 > h2", ".report > nav a", "p.text", ".table td"):
            assert page.locator(place).first.text_content() == HOSTILE
        assert page.locator('img[src="x"]').count() == 0


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["model.pt", "model.onnx", "model.npy"])
def test_pickles_are_never_loaded(tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Bomb(tmp_path / "ran")))
    for write, output in ((nbviz.report, "r.html"), (nbviz.export, "r.svg")):
        with pytest.raises(nbviz.NbvizError, match="pickle"):
            write(tmp_path / name, tmp_path / output)
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    (tmp_path / "model").mkdir()
    path, shown = tmp_path / "model" / "m.onnx", {}
    for location in ("inside.bin", "../outside.bin"):
        np.full(16, 424, np.float32).tofile(path.parent / location)
        model = marked_model(1)
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
        model.graph.initializer[0].ClearField("raw_data")
        path.write_bytes(model.SerializeToString())
        text = everything(nbviz.report(path, tmp_path / "r.html"))
        shown[location] = bool(re.search(r"<td[^>]*>[^<]*424", text))
        assert str(tmp_path) not in text
    assert shown == {"inside.bin": True, "../outside.bin": False}


def test_sharing_changes_nothing_and_names_no_folder(tmp_path):
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = torch.nn.BatchNorm1d(4)

        def forward(self, x):
            return torch.nn.functional.dropout(self.norm(x)).sum()

    def state():
        tensors = (x, *net.state_dict().values(), torch.get_rng_state())
        grads = [p.grad for p in (x, *net.parameters())]
        return [t.tolist() for t in tensors], grads, np.random.get_state()[1].tolist()

    net, x = Net(), torch.randn(3, 4, requires_grad=True)
    before = state()
    program = nbviz.trace(net, x, backward=True)
    text = everything(nbviz.report([program, x, net.state_dict()], tmp_path / "r.html"))
    for suffix in ("svg", "dot"):
        text += nbviz.export(program, tmp_path / f"r.{suffix}").read_text()
    assert state() == before
    assert re.search(r'"test_report\.py:\d+', text)
    for folder in (Path(__file__).parent, Path(torch.__file__).parent, tmp_path):
        assert str(folder) not in text


def test_gpt2_with_all_values_is_under_five_megabytes(tmp_path, pretrained):
    import torch
    from transformers import GPT2LMHeadModel

    model = pretrained(GPT2LMHeadModel, "openai-community/gpt2").eval()
    program = nbviz.trace(model, torch.arange(1000, 1016)[None])
    path = nbviz.report(program, tmp_path / "gpt2.html")
    assert path.stat().st_size < 5_000_000
    (document,) = documents(path.read_text())
    summarized = [at for at, value in enumerate(document["values"]) if "line" in value]
    assert len(summarized) > len(program.ops)
    assert all(document["answers"][f"cards {at}"]["card"] for at in summarized)
