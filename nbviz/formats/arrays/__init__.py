"""Files of tensors, with no graph."""

import re

from nbviz.formats.format import Format

_START = re.compile(rb'\x93NUMPY|....\0\0\0\0\{"', re.DOTALL)

FORMAT = Format(
    "Tensors",
    sniff=lambda file: bool(_START.match(file.head)),
    suffixes=(".npy", ".npz", ".safetensors"),
)
