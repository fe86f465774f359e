"""Files as people download them, from the start of the whole command to the drawn graph."""

import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.browser import READY, quiet_page, wait_until_drawn
from tests.published import SMOLLM2, snapshot

LIMIT_SECONDS = 60
SHARD_BYTES = 5 * 10**9
NETRON = """import sys, netron
print(*netron.start(sys.argv[1], address=("127.0.0.1", 0), browse=False), sep=":", flush=True)
netron.wait()"""


def sparse_folder(folder, width):
    """The tensors of a Llama of 80 layers, as holes. A width of 8,192 makes 141 GB."""
    wide, narrow = 7 * width // 2, width // 8
    layer = {
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
        **{f"self_attn.{name}_proj": [width, width] for name in "qo"},
        **{f"self_attn.{name}_proj": [narrow, width] for name in "kv"},
        **{f"mlp.{name}_proj": [wide, width] for name in ("gate", "up")},
        "mlp.down_proj": [width, wide],
    }
    shapes = {"model.embed_tokens": [128_256, width]}
    shapes |= {f"model.layers.{at}.{name}": layer[name] for at in range(80) for name in layer}
    shapes |= {"model.norm": [width], "lm_head": [128_256, width]}
    headers, sizes = [{}], [0]
    for name, shape in shapes.items():
        if sizes[-1] > SHARD_BYTES:
            headers.append({})
            sizes.append(0)
        place = [sizes[-1], sizes[-1] + 2 * math.prod(shape)]
        headers[-1][f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": place}
        sizes[-1] = place[1]
    folder.mkdir()
    homes = {}
    for at, (header, size) in enumerate(zip(headers, sizes, strict=True), 1):
        shard, text = f"model-{at:05}-of-{len(headers):05}.safetensors", json.dumps(header).encode()
        homes |= dict.fromkeys(header, shard)
        with (folder / shard).open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            file.truncate(file.tell() + size)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    (folder / "config.json").write_text('{"model_type": "llama"}')
    return sum(sizes)


def timed(browser, tool, model, folder):
    """Seconds until the graph is drawn, and the command's peak memory in MB."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    # A returning user has answered Netron's question about cookies.
    page.context.add_cookies([{"name": "consent", "value": "1", "url": "http://127.0.0.1"}])
    # An installed package has its bytecode.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    name, *flags = tool.split()
    words = ["-m", "nbviz", model, "-o", folder / "graph.html", *flags]
    command = [sys.executable, *(words if name == "nbviz" else ["-c", NETRON, model])]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = process.stdout.readline().strip()
            if not line:
                return math.nan, math.nan  # It has said why.
            if name == "nbviz":
                peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1000
                wait_until_drawn(page, Path(line).as_uri(), READY, LIMIT_SECONDS)
            else:
                peak, drawn = math.nan, "body.default #canvas .graph-node"
                wait_until_drawn(page, f"http://{line}/", drawn, LIMIT_SECONDS)
            return time.perf_counter() - began, peak
        finally:
            process.kill()
            page.context.close()


def cases(folder):
    """A label, and what each tool is given."""
    # Netron's server refuses the links of a Hugging Face cache, and it opens no folder.
    smol = shutil.copytree(snapshot(SMOLLM2), folder / "smollm2")
    tools = {"nbviz": smol, "nbviz --no-values": smol, "Netron": smol / "model.safetensors"}
    yield "SmolLM2-135M", tools
    if corpus := os.environ.get("NBVIZ_CORPUS"):
        for file in sorted([*Path(corpus).glob("tflite/*"), *Path(corpus).glob("keras/*")]):
            yield file.name, {"nbviz": file, "Netron": file}
    for width in (4096, 8192):
        size = sparse_folder(sparse := folder / f"sparse-{width}", width)
        yield f"A sparse folder of {size / 1e9:.0f} GB", {"nbviz": sparse}


def run(options):
    given = [(file.name, {"nbviz": file, "Netron": file}) for file in options.model or ()]
    with quiet_page() as page:
        browser, warm = page.context.browser, set()
        for label, tools in given or cases(options.folder):
            times = {tool: [] for tool in tools}
            for tool, model in tools.items():
                if (tool, model.suffix) not in warm:  # This run writes the bytecode.
                    warm.add((tool, model.suffix))
                    timed(browser, tool, model, options.folder)
            for _ in range(options.rounds):
                for tool, model in tools.items():
                    times[tool].append(timed(browser, tool, model, options.folder))
            found = {
                tool: [statistics.median(column) for column in zip(*rounds, strict=True)]
                for tool, rounds in times.items()
            }
            print(label)
            for tool, (seconds, peak) in found.items():
                facts = [] if math.isnan(peak) else [f"{peak:.0f} MB"]
                if "Netron" in found and tool != "Netron":
                    facts.append(f"Netron takes {found['Netron'][0] / seconds:.1f}× as long")
                print(f"  {tool:19}{seconds:6.2f} s  {', '.join(facts)}", flush=True)
