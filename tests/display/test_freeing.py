"""A graph that nobody holds or shows is freed, in a real kernel. No browser is attached."""

import gc
import os
import sys
import weakref

import pytest
import torch
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

import nbviz

SETUP = """
import gc, weakref, ipywidgets as w, nbviz
from IPython.display import clear_output, display
from nbviz.example import example_model
made = {}
def graph(name):
    widget = nbviz.show(example_model(1))
    made[name] = weakref.ref(widget.program)
    return widget
def alive():
    gc.collect()
    return " ".join(str(name) for name, program in made.items() if program() is not None)
graph("first");
"""


class Kernel:
    def __init__(self, client):
        self.client = client
        self.messages = []

    def run(self, code, cell):
        """Run a cell as JupyterLab does, and return what it printed."""
        request = self.client.session.msg(
            "execute_request", {"code": code, "silent": False}, metadata={"cellId": cell}
        )
        self.client.shell_channel.send(request)
        self.messages = []
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                assert message["msg_type"] != "error", "\n".join(message["content"]["traceback"])
                self.messages.append(message)
                if message["content"].get("execution_state") == "idle":
                    return "".join(each["content"].get("text", "") for each in self.messages)

    def alive(self):
        return self.run("print(alive(), end='')", "count")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    manager = KernelManager(connection_file=str(tmp_path_factory.mktemp("kernel") / "ports.json"))
    manager._kernel_spec = KernelSpec(
        argv=[sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
    )
    manager.start_kernel(env=os.environ | {"IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))})
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        kernel = Kernel(client)
        kernel.run(SETUP, "setup")
        yield kernel
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(running):
    running.run("made.clear()", "setup")
    return running


def test_a_saved_graph_lets_go_of_its_model(tmp_path):
    model = torch.nn.Linear(4, 4)
    weight = weakref.ref(model.weight)
    nbviz.show(model).save(tmp_path / "page.html")
    del model
    gc.collect()
    assert weight() is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("", "clear_output(); display(graph(i))"),
        ("", "clear_output(wait=True); display(graph(i))"),
        ("", "display(graph(i)); clear_output(wait=True)"),
        ("", "clear_output(); display(w.VBox([w.Label('a'), w.HBox([graph(i)])]))"),
        ("box = w.VBox(); display(box)", "box.children = [graph(i)]"),
        ("out = w.Output(); display(out)", "out.clear_output()\n with out: display(graph(i))"),
        ("out = w.Output(); display(out)", "out.outputs = (); out.append_display_data(graph(i))"),
        ("handle = display('soon', display_id=True)", "handle.update(graph(i))"),
        ("panel = w.interact(lambda n: graph(n), n=9).widget", "panel.children[0].value = i"),
    ],
)
def test_of_a_loop_only_what_is_shown_stays(kernel, start, step):
    loop = f"{start}\nfor i in range(3):\n {step}\nprint(alive(), end='')"
    assert kernel.run(loop, "loop") == "2"
    kernel.run("box = out = handle = panel = None", "loop")
    assert kernel.alive() == ""


@pytest.mark.slow
def test_a_graph_stays_until_its_last_display_is_gone(kernel):
    kernel.run("g = graph('g'); display(g)", "one")
    kernel.run("display(w.VBox([g]))", "two")
    kernel.run("out = w.Output(); display(out)", "three")
    kernel.run("with out: display(g)\ndel g", "four")
    for cell in ("one", "two", "four"):
        kernel.run("clear_output()", cell)
        assert kernel.alive() == "g"
    kernel.run("out.clear_output()", "five")
    assert kernel.alive() == ""


@pytest.mark.slow
def test_clearing_one_output_widget_leaves_the_others(kernel):
    code = """
inner, outer = w.Output(), w.Output()
display(graph('cell'), outer, inner)
with outer:
    display(graph('outer'))
    inner.clear_output()
"""
    kernel.run(code, "nested")
    assert kernel.alive() == "cell outer"


@pytest.mark.slow
def test_other_widgets_and_outputs_are_not_disturbed(kernel):
    code = """
class Unhashable(w.Label):
    def __eq__(self, other): return True
slider = w.IntSlider()
display(Unhashable(), w.VBox([Unhashable(), slider, graph('g')]))
display({'text/html': ['in', 'lines']}, raw=True)
"""
    kernel.run(code, "mixed")
    kernel.run("pass", "mixed")
    assert kernel.alive() == ""
    kernel.run("slider.value = 3", "later")
    sent = [each["content"]["data"] for each in kernel.messages if each["msg_type"] == "comm_msg"]
    assert [data["state"] for data in sent] == [{"value": 3}]


@pytest.mark.slow
def test_closing_frees_what_is_still_shown(kernel):
    kernel.run("g, box = graph('g'), w.VBox([graph('boxed')]); display(g, box)", "closing")
    kernel.run("g.close(); box.close(); del g, box", "other")
    assert kernel.alive() == ""


@pytest.mark.slow
def test_a_graph_that_is_not_displayed_sends_nothing(kernel):
    kernel.run("page = graph('page').to_html()", "page")
    assert {message["msg_type"] for message in kernel.messages} == {"status", "execute_input"}
    assert kernel.alive() == ""


TENSORS = """
import numpy as np
def card(name):
    x = np.ones((400, 400))
    made[name] = weakref.ref(x)
    return nbviz.tensor(x)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "clear_output(wait=True); display(card(i))",
        "handle.update(card(i))",
        "out.outputs = (); out.append_display_data(card(i))",
    ],
)
def test_a_card_holds_its_tensor_only_while_it_is_shown(kernel, step):
    start = "out = w.Output(); handle = display(out, display_id=True)"
    kernel.run(f"{TENSORS}\n{start}\nfor i in range(3):\n {step}", "cards")
    assert kernel.alive() == "2"
    kernel.run("out = handle = None", "cards")
    assert kernel.alive() == ""


@pytest.mark.slow
def test_cards_hold_only_the_newest_tensors_past_their_budget(kernel):
    budget = "import nbviz.hosts.card_link as link; most = link.MOST_BYTES_HELD"
    kernel.run(f"{TENSORS}\n{budget}; link.MOST_BYTES_HELD = 3e6", "setup")
    kernel.run("for i in range(4): display(card(i))\nlink.MOST_BYTES_HELD = most", "cards")
    assert kernel.alive() == "2 3"
    kernel.run("pass", "cards")
    assert kernel.alive() == ""
