"""From a gesture in the viewer to the next frame."""

from collections import defaultdict
from pathlib import Path
from statistics import median

import nbviz
from benchmarks.browser import READY, quiet_page, wait_until_drawn
from benchmarks.models import label, model, usual_models

GESTURES = Path(__file__).with_suffix(".js").read_text()


def run(options):
    print("Median / worst, in ms. A frame is 17 ms. Panning has every group open.")
    huge = (model(options.folder, f"{kind}-100000") for kind in ("transformer", "irregular"))
    for path in options.model or [*usual_models(options.folder), *huge]:
        graph, passes = nbviz.show(path), defaultdict(list)
        for is_all_open in (False, True):
            graph.expanded = graph.groups if is_all_open else graph.expanded
            address = graph.save(options.folder / "graph.html").as_uri()
            for _ in range(min(3, options.rounds)):
                with quiet_page() as page:
                    wait_until_drawn(page, address, READY, seconds=120)
                    for name, times in page.evaluate(GESTURES, is_all_open).items():
                        passes[name].append(times)
        graph.close()
        figures = (
            f"{name} {median(map(median, times)):.0f} / {median(map(max, times)):.0f}"
            for name, times in passes.items()
        )
        print(f"{label(path):24}", " | ".join(figures), flush=True)
