"""Whole tensor cards beside lovely-tensors, treescope and one `np.min`."""

import statistics
import timeit
import tracemalloc

import lovely_tensors
import torch
import treescope

from nbviz.render.tensor import tensor


def seconds(rounds, *calls):
    """The median time of each call. They take turns, since a machine's speed drifts."""
    timers = [timeit.Timer(call) for call in calls]
    numbers = [max(1, int(0.02 / min(timer.repeat(2, 1)))) for timer in timers]
    turns = [
        [timer.timeit(number) / number for timer, number in zip(timers, numbers, strict=True)]
        for _ in range(3 * rounds)
    ]
    return map(statistics.median, zip(*turns, strict=True))


def card(x):
    """As in a kernel, where a large tensor is hashed too, for its explorer."""
    return tensor(x)._repr_html_(lambda card: {})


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


def large(shape, dtype, rounds):
    values = torch.randn(shape)
    x = values.to(dtype)
    ours, peer, floor = seconds(
        rounds, lambda: card(x), lambda: str(lovely_tensors.lovely(x)), values.numpy().min
    )
    print(
        f"  {shape!s:13} {dtype!s:15} card {ours * 1e3:6.1f} ms"
        f" | lovely-tensors {peer * 1e3:7.1f} ms, {peer / ours:5.1f}× ours"
        f" | np.min {floor * 1e3:4.1f} ms, ours is {ours / floor:4.1f}×"
        f" | {extra_megabytes(x):.1f} MB"
    )


def small(shape, rounds):
    x = torch.randn(shape)
    ours, picture, text = seconds(
        rounds, lambda: card(x), lambda: treescope_picture(x), lambda: treescope.render_to_html(x)
    )
    print(
        f"  {shape!s:13} card {ours * 1e6:4.0f} µs"
        f" | treescope {picture * 1e6:5.0f} µs, {picture / ours:4.1f}× ours"
        f" | treescope with no picture {text * 1e6:4.0f} µs, {text / ours:3.1f}× ours"
    )


def run(options):
    torch.manual_seed(0)
    print("Large tensors. Goals: 10× faster than lovely-tensors, within 12× of np.min, 16 MB.")
    for shape in (4096, 4096), (50257, 768):
        for dtype in torch.float32, torch.bfloat16:
            large(shape, dtype, options.rounds)
    print("Small tensors. Goal: 2× faster than treescope.")
    for shape in (3,), (64, 64):
        small(shape, options.rounds)
