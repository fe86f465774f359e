"""From a gesture in the explorer to its picture, in JupyterLab with a kernel."""

from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.browser import quiet_page
from nbviz.tensors.cards.explorer.element import OPENER
from tests.display.exploring import Explorer
from tests.display.lab import running_lab

GESTURES = Path(__file__).with_suffix(".js").read_text()
SHOW = "import torch, nbviz\nnbviz.tensor(torch.randn(50257, 768).to(torch.{}))"


def run(options):
    print(f"A bare card's script is {len(OPENER.script.encode()):,} bytes. Goal: 12,000.")
    print("50257×768, median / worst in ms. Goals: 17 for a hover, and 100 for a new picture.")
    home, root = options.folder / "jupyter", options.folder / "notebooks"
    for folder in (home, root):
        folder.mkdir(exist_ok=True)
    with running_lab(home, root) as lab:
        for dtype in ("float32", "bfloat16"):
            lab.write(f"{dtype}.ipynb", SHOW.format(dtype))
            passes = defaultdict(list)
            with quiet_page() as page:
                lab.open(page, f"{dtype}.ipynb")
                output = lab.run(page, 0)
                page.wait_for_function("window.nbvizLinks?.size")
                Explorer(output)
                for _ in range(min(3, options.rounds)):
                    for name, times in page.evaluate(GESTURES).items():
                        passes[name].append(times)
            lab.shut_down_kernels()
            figures = (
                f"{name} {median(map(median, times)):.0f} / {median(map(max, times)):.0f}"
                for name, times in passes.items()
            )
            print(f"  {dtype:9}", " | ".join(figures), flush=True)
