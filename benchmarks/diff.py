"""A model against its ONNX export: beside its two traces, and beside torch.onnx.verification."""

import signal
import time
from functools import partial
from pathlib import Path

from benchmarks.processes import import_nbviz, in_new_process, medians

PATIENCE = 100
"""Seconds that the peer gets. It is then only known to take longer."""


def minilm():
    from tests.analysis.diff import faults

    return faults.published("minilm")


def large():
    """64 activations of 64 MiB."""
    import torch

    torch.manual_seed(0)
    layers = [layer for _ in range(32) for layer in (torch.nn.Linear(64, 64), torch.nn.Tanh())]
    return torch.nn.Sequential(*layers).eval(), torch.randn(2**18, 64)


def export(name, folder):
    """Once as it is, and once with a fault, for which both sides may run again."""
    import torch

    from tests.analysis.diff import faults

    model, x = globals()[name]()
    shapes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "dynamo": False}
    torch.onnx.export(model, (x[:2],), f"{folder}/{name}-faithful.onnx", **shapes)
    with faults.planted(model, "row", faults.sites(model)["row"][3]):
        torch.onnx.export(model, (x[:2],), f"{folder}/{name}-faulty.onnx", **shapes)


def measure(name, path, what):
    """Seconds, and the process's peak memory in MiB."""
    import onnxruntime  # noqa: F401

    modules = "formats.torch.reader", "formats.onnx.run", "formats.onnx.reader"
    nbviz = import_nbviz(*modules, "hosts.compare.running", "analysis.diff.inquiry")
    model, x = globals()[name]()
    start = time.perf_counter()
    if what == "diff":
        found = nbviz.diff(model, path, x).first_divergence()
        assert (found is None) == ("faithful" in path)
    else:
        nbviz.trace(model if what == "torch" else path, x)
    seconds = time.perf_counter() - start
    status = Path("/proc/self/status").read_text()
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) / 1024


def verify():
    import torch
    from torch.onnx.verification import verify_onnx_program

    model, x = minilm()
    program = torch.onnx.export(model, (x,), dynamo=True, verbose=False)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(PATIENCE)
    start = time.perf_counter()
    try:
        verify_onnx_program(program, compare_intermediates=True)
    except KeyboardInterrupt:
        return PATIENCE
    return time.perf_counter() - start


def sketch_cost(rounds):
    """The CPU time of a trace, over what it is with no sketches."""
    from nbviz.runs import run

    nbviz, summarize = import_nbviz(), run.summarize
    model, x = minilm()
    times = {True: [], False: []}
    for sketches in (True, False) * int(rounds):
        run.summarize = partial(summarize, sketches=sketches)
        start = time.thread_time()
        nbviz.trace(model, x)
        times[sketches].append(time.thread_time() - start)
    return min(times[True]) / min(times[False])


def run(options):
    seconds = {}
    for name, kinds, rounds in (
        ("minilm", ("faithful", "faulty"), min(options.rounds, 2)),
        ("large", ("faulty",), 1),
    ):
        in_new_process(export, name, options.folder)
        paths = {kind: options.folder / f"{name}-{kind}.onnx" for kind in kinds}
        cases = {side: (name, paths["faulty"], side) for side in ("torch", "onnx")}
        found = medians(measure, cases | {k: (name, paths[k], "diff") for k in kinds}, rounds)
        traces = found["torch"][0] + found["onnx"][0]
        peak = max(found["torch"][1], found["onnx"][1])
        print(f"{name}: two traces {traces:.2f} s, the larger {peak:.0f} MiB")
        for kind in kinds:
            seconds[name], memory = found[kind]
            print(
                f"  diff, {kind}: {seconds[name]:.2f} s, {seconds[name] / traces:.2f}× (goal ≤ 2); "
                f"{memory:.0f} MiB, {memory / peak:.2f}× (goal ≤ 1.5)"
            )
    if peer := in_new_process(verify):
        bound = "over " * (peer == PATIENCE)
        ratio = peer / seconds["minilm"]
        print(f"torch.onnx.verification: {bound}{peer:.0f} s, {bound}{ratio:.0f}× (goal ≥ 50)")
    print(f"a trace of minilm with sketches: {in_new_process(sketch_cost, 7):.2f}× one without")
