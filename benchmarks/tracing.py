"""Time a PyTorch model from the call to the drawn graph, beside torchvista and torchlens.

    pip install --no-deps torchvista torchlens    # torchlens also needs Graphviz's `dot`
    python -m benchmarks.tracing

Each figure is the first call in a fresh process, since the peers patch torch. Imports, loading
the model, one plain call and launching the browser are left out for all.
"""

import argparse
import contextlib
import importlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.browser import quiet_page, wait_until_drawn

GOALS = {
    ("nbviz, shapes", "torchvista"): 3,
    ("nbviz, values", "torchvista"): 1,
    ("nbviz, values", "torchlens"): 2.5,
}


def gpt2(torch, auto):
    return auto.from_pretrained("openai-community/gpt2", use_cache=False), torch.arange(16)[None]


def resnet50(torch, auto):
    return auto.from_pretrained("microsoft/resnet-50"), torch.rand(1, 3, 224, 224)


def with_nbviz(values):
    from nbviz import show

    importlib.import_module("nbviz.readers.torch")

    def draw(model, x, stem):
        page = show(model, (x,), values=values).save(stem.with_suffix(".html"))
        return page, '.nbviz[data-state="ready"]'

    return draw


def with_torchvista():
    from torchvista import trace_model

    def draw(model, x, stem):
        trace_model(model, x, export_path=f"{stem}.html")
        return stem.with_suffix(".html"), "[class^=node-label_]"

    return draw


def with_torchlens():
    from torchlens import trace

    def draw(model, x, stem):
        trace(model, x).draw(vis_outpath=str(stem), vis_fileformat="svg", vis_save_only=True)
        return stem.with_suffix(".svg"), "g.node"

    return draw


MODELS = {"gpt2": gpt2, "resnet50": resnet50}
TOOLS = {
    "nbviz, shapes": lambda: with_nbviz(False),
    "nbviz, values": lambda: with_nbviz(True),
    "torchvista": with_torchvista,
    "torchlens": with_torchlens,
}


def measure(model_name, tool_name):
    """Seconds in Python, and seconds in all."""
    import torch
    from transformers import AutoModel

    model, x = MODELS[model_name](torch, AutoModel)
    model.eval()(x)
    draw = TOOLS[tool_name]()
    with tempfile.TemporaryDirectory() as folder, quiet_page() as page:
        start = time.perf_counter()
        with contextlib.redirect_stdout(sys.stderr):
            path, drawn = draw(model, x, Path(folder, "graph"))
        written = time.perf_counter()
        wait_until_drawn(page, path.as_uri(), drawn, seconds=120)
        return written - start, time.perf_counter() - start


def measure_in_new_process(model, tool):
    command = [sys.executable, "-m", __spec__.name, "--one", model, tool]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{tool} failed on {model}:\n{done.stderr[-2000:]}")
    return tuple(map(float, done.stdout.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3, help="the median of these is shown")
    parser.add_argument("--one", nargs=2, metavar=("MODEL", "TOOL"), help="time this pair once")
    options = parser.parse_args()
    if options.one:
        print(*measure(*options.one))
        return
    for model in MODELS:
        rounds = [
            {tool: measure_in_new_process(model, tool) for tool in TOOLS}
            for _ in range(options.rounds)
        ]
        print(model)
        totals = {}
        for tool in TOOLS:
            python, totals[tool] = map(
                statistics.median, zip(*(r[tool] for r in rounds), strict=True)
            )
            print(f"  {tool:14} {totals[tool]:6.2f} s, of which {python:.2f} s in Python")
        for (ours, peer), goal in GOALS.items():
            print(
                f"  {ours} is {totals[peer] / totals[ours]:.1f}× as fast as {peer} (goal {goal}×)"
            )


if __name__ == "__main__":
    main()
