"""A Hugging Face folder: a config, and weights in one file or in the shards that an index lists."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from nbviz.errors import NbvizError
from nbviz.filenames import shown_name
from nbviz.formats.checkpoints import filenames
from nbviz.formats.checkpoints.checkpoint import Checkpoint, Weight
from nbviz.formats.checkpoints.names import natural
from nbviz.formats.checkpoints.safetensors import read_safetensors
from nbviz.formats.checkpoints.weights import without_values
from nbviz.formats.files.damage import TOO_DEEP, damaged, refusal_of
from nbviz.formats.files.stored import FileError, StoredFile

LARGEST_DOCUMENT = 100_000_000
MOST_NESTING = 32
MOST_COMPONENTS = 32
MOST_NOTES = 3
_NO_WEIGHTS = "The folder has no weights in safetensors or PyTorch's format."

Read = Callable[[StoredFile], Checkpoint]


def read_description(file: StoredFile) -> Checkpoint:
    """From a config, an adapter's config, a shard index, or a pipeline's list of models."""
    name = file.path.name
    try:
        document = _document(file)
    except NbvizError as error:
        if name not in (filenames.CONFIG, filenames.ADAPTER) or not _weights_name(file, name):
            raise
        checkpoint = _weights_beside(file, name)
        checkpoint.notes.append(f"{name} is left out: {error}.")
        return checkpoint
    if "weight_map" in document or name.endswith(filenames.INDEX_ENDING):
        return with_config(file, _read_index(file, document))
    if name == filenames.PIPELINE:
        return _read_pipeline(file, document)
    name = filenames.ADAPTER if "peft_type" in document else filenames.CONFIG
    if not _weights_name(file, name) and not document.keys() & {"model_type", "peft_type"}:
        raise FileError("it names no model_type, and there are no weights beside it")
    return _described(_weights_beside(file, name), document)


def with_config(file: StoredFile, checkpoint: Checkpoint) -> Checkpoint:
    """Adds the config beside a file that has one of the names that transformers gives."""
    name = file.path.name
    for description in (filenames.CONFIG, filenames.ADAPTER):
        is_usual = filenames.usual_weights(description, [name]) and not filenames.shard_names(name)
        if is_usual and os.path.lexists(file.path.with_name(description)):
            try:
                return _described(checkpoint, _document(file.sibling(description)))
            except NbvizError as error:
                checkpoint.notes.append(f"{description} is left out: {error}.")
    return checkpoint


def read_parts(
    beside: StoredFile, names: Iterable[str], read: Read
) -> tuple[dict[str, Checkpoint], dict[str, str]]:
    """The files that can be read, and why each of the others cannot."""
    parts, faults = {}, {}
    for name in names:
        try:
            file = beside.sibling(name)
        except NbvizError as error:
            faults[name] = str(error)
            continue
        try:
            parts[name] = read(file)
        except NbvizError as error:
            faults[name] = f"{file.name} cannot be read: {error}"
    return parts, faults


def merged(parts: Iterable[Checkpoint], faults: Iterable[str], format: str) -> Checkpoint:
    """`faults` are of files whose weights nothing lists."""
    whole = Checkpoint(format, {}, is_ordered=False)
    weights: dict[str, Weight] = {}
    for part in parts:
        weights |= part.weights()
        whole.format, whole.settings = part.format, whole.settings or part.settings
        whole.notes += [note for note in part.notes if note not in whole.notes]
    whole.content = {name: weights[name] for name in sorted(weights, key=natural)}
    reasons = list(faults)
    whole.notes += [f"Weights are left out: {reason}." for reason in reasons[:MOST_NOTES]]
    if len(reasons) > MOST_NOTES:
        whole.notes.append(f"So are those of {len(reasons) - MOST_NOTES:,} more files.")
    whole.faults = reasons
    return whole


def _described(checkpoint: Checkpoint, config: dict[str, Any]) -> Checkpoint:
    config.pop("_name_or_path", None)  # It is a folder of whoever saved the model.
    checkpoint.settings = {"config": config, **checkpoint.settings}
    match config:
        case {"peft_type": str(kind)}:
            checkpoint.name = "LoRA adapter" if kind.upper() == "LORA" else "PEFT adapter"
        case {"architectures": [str(name), *_]} | {"_class_name": str(name)}:
            checkpoint.name = name
        case {"model_type": str(name)} | {"architecture": str(name)}:
            checkpoint.name = name
    match config:
        case {"quantization_config": {"quant_method": str(method)}}:
            checkpoint.notes.append(
                f"The model is quantised with {method}. Its tensors are shown and counted as they"
                " are stored, neither unpacked nor scaled."
            )
    return checkpoint


def _weights_name(file: StoredFile, description: str) -> str | None:
    return filenames.usual_weights(description, os.listdir(file.path.parent))


def _weights_beside(file: StoredFile, description: str) -> Checkpoint:
    if (name := _weights_name(file, description)) is None:
        return Checkpoint("Hugging Face config", {}, notes=[_NO_WEIGHTS], faults=[_NO_WEIGHTS])
    parts, faults = read_parts(file, filenames.shard_names(name) or [name], _read_listed)
    if len(parts) == 1 and not faults:
        return parts.popitem()[1]
    return merged(parts.values(), faults.values(), "Hugging Face config")


def _read_listed(file: StoredFile) -> Checkpoint:
    is_index = file.path.name.endswith(filenames.INDEX_ENDING)
    return _read_index(file, _document(file)) if is_index else _read_shard(file)


def _read_shard(file: StoredFile) -> Checkpoint:
    if file.head[8:9] == b"{":
        return read_safetensors(file)
    if file.head.startswith((b"PK\x03\x04", b"\x80")):
        from nbviz.formats.checkpoints.pickles.layouts import read_pickle

        return read_pickle(file)
    raise FileError(refusal_of(file.head) or "it is neither safetensors nor PyTorch's format")


def _read_index(file: StoredFile, index: dict[str, Any]) -> Checkpoint:
    homes = index.get("weight_map")
    if not isinstance(homes, dict) or not all(isinstance(home, str) for home in homes.values()):
        raise damaged("its weight_map does not map names to files")
    if len(counts := Counter(homes.values())) > filenames.MOST_SHARDS:
        raise FileError(f"it names over {filenames.MOST_SHARDS:,} shards")
    parts, faults = read_parts(file, sorted(counts), _read_shard)
    held = {shard: part.weights() for shard, part in parts.items()}
    listed: dict[str, Weight] = {}
    for name, shard in homes.items():
        if shard in faults or name not in held[shard]:
            lack = f"{shown_name(file.path.parent / shard)} does not hold what the index says"
            listed[name] = without_values(faults.get(shard, lack))
        else:
            listed[name] = held[shard][name]
    # A stale shard may hold a name too, so the index has the last word.
    whole = merged([Checkpoint("shard index", listed), *parts.values()], (), "shard index")
    whole.content |= listed
    whole.format += f" in {len(counts):,} shards" * (len(counts) > 1)
    return whole


def _read_pipeline(file: StoredFile, index: dict[str, Any]) -> Checkpoint:
    """The models of a diffusers pipeline are in a folder each."""
    named = [name for name, entry in index.items() if isinstance(entry, list) and any(entry)]
    configs = {name: f"{name}/{filenames.CONFIG}" for name in named[:MOST_COMPONENTS]}
    present = [path for path in configs.values() if os.path.lexists(file.path.parent / path)]

    def read(config: StoredFile) -> Checkpoint:
        return _described(_weights_beside(config, filenames.CONFIG), _document(config))

    parts, faults = read_parts(file, present, read)
    whole = _described(merged([], faults.values(), "diffusers pipeline"), index)
    for name, config in configs.items():
        if part := parts.get(config):
            whole.content[name] = part.content
            whole.settings[f"{name} config"] = part.settings["config"]
            whole.notes += [f"{name}: {note}" for note in part.notes]
    return whole


def _document(file: StoredFile) -> dict[str, Any]:
    if file.size > LARGEST_DOCUMENT:
        raise FileError(f"it has over {LARGEST_DOCUMENT:,} bytes")
    try:
        document = json.loads(file.read(0, file.size).tobytes())
        json.dumps(document, ensure_ascii=False).encode()  # Refuses half a character.
    except RecursionError:
        raise FileError(TOO_DEEP) from None
    except (json.JSONDecodeError, UnicodeError) as error:
        raise FileError(refusal_of(file.head) or f"it is not valid JSON: {error}") from error
    except ValueError as error:
        raise FileError("it has a number of absurd length") from error
    if not isinstance(document, dict):
        raise FileError("it is not a JSON object")
    level: list[Any] = [document]
    for _ in range(MOST_NESTING):
        members = (held.values() if isinstance(held, dict) else held for held in level)
        level = [item for items in members for item in items if isinstance(item, dict | list)]
    if level:
        raise FileError(TOO_DEEP)
    return document
