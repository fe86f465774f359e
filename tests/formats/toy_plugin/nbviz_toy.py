"""A reader that uses only nbviz's public names.

A file has a line of layers, such as `toy 4 dense:8 bend dense:2`, and then the float32 weights.
"""

import re

import numpy as np

import nbviz

HEADER = re.compile(rb"toy (\d+)((?: dense:\d+| bend)+)\n")
DIALECT = nbviz.Dialect(
    kinds={"linear": "dense", "activation": "bend"},
    flops={"bend": lambda op: 3 * op.output_vars[0].size},
    attributes={"discrete": "units"},
)


def read(file):
    if not (header := HEADER.match(file.head)):
        raise nbviz.NbvizError("its first line is damaged")
    program = nbviz.Program(file.name, format="Toy", dialect=DIALECT)
    block, offset = program.global_block(), header.end()
    value = block.create_var("x", (1, int(header[1])), "float32")
    program.feeds = [value]
    for number, layer in enumerate(header[2].decode().split()):
        kind, _, units = layer.partition(":")
        inputs, width, attrs = {"x": value}, value.shape[1], {}
        if units:
            stored = nbviz.StoredArray(file.read, offset, (width, int(units)), np.dtype("float32"))
            weight = block.create_var(f"w{number}", stored.shape, "float32", role="parameter")
            weight.stored, offset = stored, offset + weight.nbytes
            inputs["weight"], width, attrs = weight, int(units), {"units": int(units), "at": offset}
        value = block.create_var(f"y{number}", (1, width), "float32")
        block.append_op(kind, inputs, value, attrs)
    if offset != file.size:
        raise nbviz.NbvizError("its weights do not fit its layers")
    program.fetches = [value]
    return program


FORMAT = nbviz.Format(
    "Toy model", sniff=lambda file: file.head.startswith(b"toy "), read=read, suffixes=(".toy",)
)
