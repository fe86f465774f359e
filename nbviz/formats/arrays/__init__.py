"""numpy's files, which hold arrays and no graph."""

import re

from nbviz.deferred import deferred
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.format import Format

_MARK = b"\x93NUMPY"
_FIRST_MEMBER = re.compile(rb"PK\x03\x04.{26}[^\0]*\.npy", re.DOTALL)


def _is_numpys(file: StoredFile) -> bool:
    head = file.head
    if file.name.lower().endswith(".npz") and head.startswith(b"PK"):
        return True
    return bool(_FIRST_MEMBER.match(head) or (head and _MARK.startswith(head[: len(_MARK)])))


FORMAT = Format(
    "numpy arrays",
    sniff=_is_numpys,
    tensors=deferred("nbviz.formats.arrays.reader:read_arrays"),
    suffixes=(".npy", ".npz"),
)
