"""Keras models as files: `.keras` archives, HDF5 files, and configs in JSON."""

import re
from pathlib import Path

from nbviz.deferred import deferred
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.format import Format

CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
HDF5_MARK = b"\x89HDF\r\n\x1a\n"
_FIRST_MEMBER = re.compile(
    rb"PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights\.h5)", re.DOTALL
)
_TELLING_KEY = re.compile(
    r'\s*\{.*"(keras_version"|inbound_nodes"|module"\s*:\s*"(tf_)?keras'
    r'|class_name"\s*:\s*"(Functional|InputLayer|Model|Sequential)")',
    re.DOTALL,
)


def _sniff(file: StoredFile) -> bool:
    # Zipping the files again puts any of them first.
    is_named_so = file.head.startswith(b"PK") and file.name.lower().endswith(".keras")
    return bool(
        file.head.startswith(HDF5_MARK)
        or is_named_so
        or _FIRST_MEMBER.match(file.head)
        or _TELLING_KEY.match(file.head_text)
    )


def _priority(path: Path) -> int:
    """A whole model comes before weights, and those before a config that lacks them."""
    if path.suffix == ".json":
        return 0 if path.name == CONFIG and path.with_name(WEIGHTS).exists() else -2
    return -1 if "weights" in path.name or path.stem == "tf_model" else 0


FORMAT = Format(
    "Keras model",
    sniff=_sniff,
    read=deferred("nbviz.formats.keras.reader:read_file"),
    suffixes=(".keras", ".h5", ".hdf5"),
    shared_suffixes=(".json",),
    twins=(".keras", ".h5"),
    priority=_priority,
)
