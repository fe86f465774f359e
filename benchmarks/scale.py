"""Time and memory for ten times the ops, and memory for 4 GB of weights."""

import re
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from benchmarks import files
from benchmarks.models import model
from benchmarks.processes import medians

WIDTH = 4096


def measure(path):
    """Seconds to the drawn graph, and the peak of the Python process in MB."""
    seconds, _ = files.measure("nbviz", path)
    # `getrusage` would count the peak of the process that started this one.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return seconds, int(peak) * 1024 / 1e6


def heavy_model(folder):
    """A table of 1.6 GB, and 36 matrices of 67 MB."""
    block = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), "float32").tobytes()
    nodes, weights = [helper.make_node("Gather", ["w0", "ids"], ["x0"])], []
    nodes += [helper.make_node("MatMul", [f"x{n}", f"w{n + 1}"], [f"x{n + 1}"]) for n in range(36)]
    with (folder / "heavy.data").open("wb") as data:
        for n, blocks in enumerate([24, *[1] * 36]):
            weight = TensorProto(name=f"w{n}", dims=[blocks * WIDTH, WIDTH])
            weight.data_type = TensorProto.FLOAT
            weight.data_location = TensorProto.EXTERNAL
            weight.external_data.add(key="location", value="heavy.data")
            weight.external_data.add(key="offset", value=str(data.tell()))
            weights.append(weight)
            data.writelines([block] * blocks)
    feed = helper.make_tensor_value_info("ids", TensorProto.INT64, ["length"])
    graph = helper.make_graph(nodes, "heavy", [feed], [onnx.ValueInfoProto(name="x36")], weights)
    (folder / "heavy.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    return folder / "heavy.onnx"


def run(options):
    for kind in ("transformer", "irregular"):
        cases = {ops: [model(options.folder, f"{kind}-{ops}")] for ops in (10_000, 100_000)}
        small, large = medians(measure, cases, options.rounds).values()
        print(
            f"{kind}: 10,000 ops {small[0]:.2f} s, {small[1]:.0f} MB;"
            f" 100,000 ops {large[0]:.2f} s, {large[1]:.0f} MB;"
            f" {large[0] / small[0]:.1f}× the time, {large[1] / small[1]:.1f}× the memory",
            flush=True,
        )
    seconds, peak = medians(measure, {"": [heavy_model(options.folder)]}, options.rounds)[""]
    (options.folder / "heavy.data").unlink()
    print(f"4 GB of external data: {seconds:.2f} s, {peak:.0f} MB")
