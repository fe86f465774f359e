"""Model files, from the call to the drawn graph, beside Netron and Model Explorer."""

import importlib
import queue
import socket
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.browser import READY, quiet_page, wait_until_drawn
from benchmarks.processes import import_nbviz, medians

LIMIT_SECONDS = 60


def with_nbviz():
    nbviz = import_nbviz("formats.onnx.reader", "formats.paddle.reader")

    def start(model, folder):
        return nbviz.show(model).save(folder / "graph.html").as_uri()

    return start, READY


def with_netron():
    import netron

    def start(model, folder):
        host, port = netron.start(model, address=("127.0.0.1", 0), browse=False)
        return f"http://{host}:{port}/"

    return start, "body.default #canvas .graph-node"


def with_model_explorer():
    from model_explorer import server, visualize

    importlib.import_module("model_explorer_onnx.main")
    # It would ask PyPI for a newer release, and hand its address to the system's browser.
    server._check_new_version = lambda *_: {"version": "", "runningVersion": ""}
    addresses = queue.SimpleQueue()
    server.webbrowser.open_new_tab = addresses.put

    def start(model, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = {"host": "127.0.0.1", "port": port, "extensions": ["model_explorer_onnx"]}
        threading.Thread(target=visualize, args=[model], kwargs=options, daemon=True).start()
        return addresses.get()

    return start, "webgl-renderer canvas"


TOOLS = {"nbviz": with_nbviz, "Netron": with_netron, "Model Explorer": with_model_explorer}


def measure(tool, model):
    start, drawn = TOOLS[tool]()
    with tempfile.TemporaryDirectory() as folder, quiet_page() as page:
        # A returning user has answered Netron's question about cookies.
        page.context.add_cookies([{"name": "consent", "value": "1", "url": "http://127.0.0.1"}])
        began = time.perf_counter()
        address = start(model, Path(folder))
        served = time.perf_counter()
        wait_until_drawn(page, address, drawn, LIMIT_SECONDS)
        return time.perf_counter() - began, served - began


def run(options):
    from benchmarks.models import label, usual_models  # The peers' processes are spared onnx.

    for model in options.model or usual_models(options.folder):
        print(label(model), flush=True)
        tools = list(TOOLS) if model.suffix == ".onnx" else ["nbviz", "Netron"]
        found = medians(measure, {tool: (tool, model) for tool in tools}, options.rounds)
        ours, in_python = found.pop("nbviz")
        print(f"  {'nbviz':15}{ours:6.2f} s, of which {in_python:.2f} s in Python")
        for tool, times in found.items():
            result = times and f"{times[0]:6.2f} s, {times[0] / ours:.1f}× nbviz's"
            print(f"  {tool:15}{result or '  not drawn'}", flush=True)
