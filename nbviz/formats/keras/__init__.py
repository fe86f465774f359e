"""Keras models as files: `.keras` archives, HDF5 files, and configs in JSON."""

import re
from pathlib import Path

from nbviz.deferred import deferred
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.format import Format

HDF5_MARK = b"\x89HDF\r\n\x1a\n"
_FIRST_MEMBER = re.compile(
    rb"PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights\.h5)", re.DOTALL
)
_CONFIG = re.compile(
    r'\s*\{\s*("module"\s*:\s*"(tf_)?keras'
    r'|("backend"\s*:\s*"\w+"\s*,\s*)?"class_name"\s*:\s*"(Functional|Sequential|Model)")'
)


def _sniff(file: StoredFile) -> bool:
    # Zipping the files again puts any of them first.
    is_named_so = file.head.startswith(b"PK") and file.name.lower().endswith(".keras")
    return bool(
        file.head.startswith(HDF5_MARK)
        or is_named_so
        or _FIRST_MEMBER.match(file.head)
        or _CONFIG.match(file.head_text)
    )


def _priority(path: Path) -> int:
    """A whole model comes before weights, and those before a config that may lack them."""
    return (
        -2
        if path.suffix == ".json"
        else -1
        if "weights" in path.name or path.stem == "tf_model"
        else 0
    )


FORMAT = Format(
    "Keras model",
    sniff=_sniff,
    read=deferred("nbviz.formats.keras.reader:read_file"),
    suffixes=(".keras", ".h5", ".hdf5"),
    shared_suffixes=(".json",),
    twins=(".keras", ".h5"),
    priority=_priority,
)
