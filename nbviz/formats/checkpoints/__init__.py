"""Files of weights with no graph: Hugging Face folders, safetensors, pickles and GGUF."""

import re
from pathlib import Path

from nbviz.deferred import deferred
from nbviz.formats.checkpoints.filenames import DESCRIPTIONS, has_usual_weights, shard_names
from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.format import Format

_READER = "nbviz.formats.checkpoints.reader"
_PICKLE_SUFFIXES = (".pt", ".pth", ".ckpt", ".pdparams", ".pdopt")
_SHARED_SUFFIXES = (".bin", ".pkl", ".pickle", ".pth.tar")
_TRAINING_STATE = re.compile(r"optimizer|scheduler|scaler|rng_state|training_args|.*\.pdopt")
_TELLING_KEY = re.compile(r'\s*\{.*"(architectures|model_type|peft_type|weight_map)"', re.DOTALL)
_KERAS_CONFIG = re.compile(r'\s*\{\s*"(module|class_name)"')
_EXPORTS = (".onnx", ".pdmodel")


def _is_safetensors(file: StoredFile) -> bool:
    is_named_so = file.name.lower().endswith(".safetensors")
    return file.head[8:9] == b"{" and (is_named_so or file.head[4:8] == bytes(4))


def _is_pickled(file: StoredFile) -> bool:
    head, is_named_so = file.head, file.name.lower().endswith(_PICKLE_SUFFIXES + _SHARED_SUFFIXES)
    if head.startswith(b"PK\x03\x04"):
        from nbviz.formats.files.archive import Archive

        try:
            return any(name.partition("/")[2] == "data.pkl" for name in Archive(file).sizes)
        except FileError:
            return is_named_so or b"/data.pkl" in head
    if head[257:262] == b"ustar":
        return bool(re.match(rb"(\./)?(\./@PaxHeader|sys_info|pickle|tensors|storages)\0", head))
    # The oldest pickles have no mark at their start.
    return bool(
        re.match(rb"\x80[\x02-\x05]", head) or (is_named_so and re.match(rb"[(}\]cL]", head))
    )


def _is_description(file: StoredFile) -> bool:
    if _KERAS_CONFIG.match(file.head_text):
        return False
    is_named_so = file.name in DESCRIPTIONS or file.name.endswith(".index.json")
    return is_named_so or bool(_TELLING_KEY.match(file.head_text))


def _priority_of_weights(path: Path) -> int:
    """A graph comes first. The later parts of a model, and its optimizer, come last."""
    is_later_part = path.name in shard_names(path.name)[1:]
    return -3 if is_later_part or _TRAINING_STATE.match(path.name) else -1


def _priority_of_description(path: Path) -> int:
    """A Hugging Face folder often holds its model in other formats too."""
    beside = {entry.name for entry in path.parent.iterdir()}
    order = [name for name in DESCRIPTIONS if name in beside]
    if order[:1] != [path.name]:
        return -4
    is_exported = any(name.lower().endswith(_EXPORTS) for name in beside)
    return 1 if has_usual_weights(path.name, beside) and not is_exported else -2


SAFETENSORS = Format(
    "safetensors",
    sniff=_is_safetensors,
    read=deferred(f"{_READER}:safetensors_program"),
    tensors=deferred(f"{_READER}:safetensors_tensors"),
    suffixes=(".safetensors",),
    priority=_priority_of_weights,
)
PICKLES = Format(
    "PyTorch or Paddle checkpoint",
    sniff=_is_pickled,
    read=deferred(f"{_READER}:pickle_program"),
    tensors=deferred(f"{_READER}:pickle_tensors"),
    suffixes=_PICKLE_SUFFIXES,
    shared_suffixes=_SHARED_SUFFIXES,
    priority=_priority_of_weights,
)
GGUF = Format(
    "GGUF",
    sniff=lambda file: file.head.startswith(b"GGUF"),
    read=deferred(f"{_READER}:gguf_program"),
    tensors=deferred(f"{_READER}:gguf_tensors"),
    suffixes=(".gguf",),
    priority=_priority_of_weights,
)
HUGGING_FACE = Format(
    "Hugging Face model",
    sniff=_is_description,
    read=deferred(f"{_READER}:folder_program"),
    tensors=deferred(f"{_READER}:folder_tensors"),
    shared_suffixes=(".json",),
    priority=_priority_of_description,
)
