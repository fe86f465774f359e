"""Time model files from the call to the drawn graph, beside Netron and Model Explorer.

    pip install netron ai-edge-model-explorer model-explorer-onnx
    python -m benchmarks.drawing [MODEL ...]

Each figure is the first call in a fresh process, with default settings. Imports and launching the
browser are left out for all. The browser can reach loopback only.
"""

import argparse
import importlib
import os
import queue
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.browser import quiet_page, wait_until_drawn

LIMIT_SECONDS = 60


def with_nbviz():
    import nbviz

    for module in ("display.show", "readers.files", "readers.onnx", "readers.paddle"):
        importlib.import_module(f"nbviz.{module}")

    def start(model, folder):
        return nbviz.show(model).save(folder / "graph.html").as_uri()

    return start, '.nbviz[data-state="ready"]'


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
        wait_until_drawn(page, start(model, Path(folder)), drawn, LIMIT_SECONDS)
        return time.perf_counter() - began


def median_seconds(tool, model, rounds):
    """`None` if the tool fails or runs out of time."""
    times = []
    for _ in range(rounds):
        command = [sys.executable, "-m", __spec__.name, "--one", tool, model]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            print(f"{tool}: {_last_error(done.stderr)}", file=sys.stderr)
            return None
        times.append(float(done.stdout.split()[-1]))
    return statistics.median(times)


def _last_error(text):
    return next((line for line in reversed(text.splitlines()) if "Error" in line), text)[:160]


def usual_models(folder):
    import onnx
    from huggingface_hub import hf_hub_download

    from tests.programs import transformer

    # Netron does not follow the links of a Hugging Face cache.
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    yield str(shutil.copy(minilm, folder / "minilm.onnx"))
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    yield str(shutil.copy(hf_hub_download("rhasspy/piper-voices", voice), folder / "piper.onnx"))
    onnx.save(transformer(500), folder / "transformer-20000.onnx")
    yield str(folder / "transformer-20000.onnx")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", help="default: MiniLM, Piper and a generated one")
    parser.add_argument("--rounds", type=int, default=3, help="the median of these is shown")
    parser.add_argument("--one", metavar="TOOL", help="time this tool once")
    options = parser.parse_args()
    if options.one:
        print(measure(options.one, options.models[0]), flush=True)
        os._exit(0)  # The peers' servers would keep the process alive.
    with tempfile.TemporaryDirectory() as folder:
        for model in options.models or usual_models(Path(folder)):
            tools = list(TOOLS) if model.endswith(".onnx") else ["nbviz", "Netron"]
            times = {tool: median_seconds(tool, model, options.rounds) for tool in tools}
            print("/".join(Path(model).parts[-2:]))
            for tool, seconds in times.items():
                result = seconds and f"{seconds:6.2f} s, {seconds / times['nbviz']:.1f}× nbviz's"
                print(f"  {tool:15}{result or '  not drawn'}", flush=True)


if __name__ == "__main__":
    main()
