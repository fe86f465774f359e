"""Time whole tensor cards beside lovely-tensors, treescope and one `np.min`, in one run.

pip install lovely-tensors treescope
python benchmarks/tensors.py
"""

import argparse
import time
import timeit
import tracemalloc

import lovely_tensors
import numpy as np
import torch
import treescope

from nbviz.tensors import card_html, summarize, tensor


def best(call, clock):
    """The least seconds per call, over about a second."""
    timer = timeit.Timer(call, timer=clock)
    call()
    number = max(1, int(0.02 / max(timer.timeit(1), 1e-6)))
    return min(timer.repeat(7, number)) / number


def card(x):
    return tensor(x)._repr_html_()


def treescope_picture(x):
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        return treescope.render_to_html(x)


def extra_megabytes(x):
    """A card allocates through numpy, Python and Pillow; tracemalloc sees the first two."""
    tracemalloc.start()
    card(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def large(clock):
    print("Large tensors. Goals: 10× faster than lovely-tensors, within 12× of np.min, 16 MB.")
    for shape in [(4096, 4096), (50257, 768)]:
        values = torch.randn(shape)
        floor = best(lambda values=values: np.min(values.numpy()), clock)
        for dtype in (torch.float32, torch.bfloat16):
            x = values.to(dtype)
            ours = best(lambda x=x: card(x), clock)
            peer = best(lambda x=x: str(lovely_tensors.lovely(x)), clock)
            print(
                f"  {shape!s:13} {dtype!s:15} card {ours * 1e3:6.1f} ms"
                f" | lovely-tensors {peer * 1e3:7.1f} ms, {peer / ours:5.1f}× ours"
                f" | np.min {floor * 1e3:4.1f} ms, ours is {ours / floor:4.1f}×"
                f" | {extra_megabytes(x):.1f} MB"
            )


def small(clock):
    print("Small tensors. Goal: 2× faster than treescope.")
    for shape in [(3,), (64, 64)]:
        x = torch.randn(shape)
        ours = best(lambda x=x: card(x), clock)
        picture = best(lambda x=x: treescope_picture(x), clock)
        text = best(lambda x=x: treescope.render_to_html(x), clock)
        print(
            f"  {shape!s:13} card {ours * 1e6:4.0f} µs"
            f" | treescope {picture * 1e6:5.0f} µs, {picture / ours:4.1f}× ours"
            f" | treescope with no picture {text * 1e6:4.0f} µs, {text / ours:3.1f}× ours"
        )


def in_graphs(clock):
    print("What a graph pays for each value.")
    for shape in [(768,), (1, 16, 768), (1, 12, 128, 128), (1, 64, 56, 56), (768, 3072)]:
        x = torch.randn(shape)
        summary = summarize(x)
        reading = best(lambda x=x: summarize(x), clock)
        drawing = best(lambda summary=summary: card_html(summary, compact=True), clock)
        print(
            f"  {shape!s:17} summary {reading * 1e6:5.0f} µs"
            f" | compact card {drawing * 1e6:4.0f} µs,"
            f" {len(card_html(summary, compact=True).encode()) / 1e3:.1f} KB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a busy machine")
    clock = time.process_time if parser.parse_args().cpu else time.perf_counter
    torch.manual_seed(0)
    for part in (large, small, in_graphs):
        part(clock)
