"""How the files of a model's folder are named."""

from __future__ import annotations

import re
from collections.abc import Collection

MOST_SHARDS = 10_000
ADAPTER, CONFIG, PIPELINE = "adapter_config.json", "config.json", "model_index.json"
INDEX_ENDING = ".index.json"
_MODELS = ("model", "pytorch_model", "diffusion_pytorch_model", "consolidated")
_STEMS = {CONFIG: _MODELS, ADAPTER: ("adapter_model",)}
_SUFFIXES = (".safetensors", ".bin")
_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5,6})(\.\w+)")

DESCRIPTIONS = (
    PIPELINE,
    ADAPTER,
    CONFIG,
    *(f"{stem}{suffix}{INDEX_ENDING}" for suffix in _SUFFIXES for stem in _MODELS),
)
"""The first of these that a folder has stands for it."""


def usual_weights(description: str, beside: Collection[str]) -> str | None:
    """The file that holds or lists the weights of a config, or else the first of their shards."""
    for suffix in _SUFFIXES:
        for stem in _STEMS.get(description, _MODELS):
            # A variant, such as `model.fp16.safetensors`, is taken only if it is all there is.
            patterns = (
                rf"{stem}\{suffix}",
                rf"{stem}\{suffix}\.index\.json",
                rf"{stem}-\d+-of-\d+\{suffix}",
                rf"{stem}\.(fp16|bf16)\{suffix}",
            )
            for pattern in patterns:
                if found := [name for name in beside if re.fullmatch(pattern, name)]:
                    return min(found)
    return None


def has_usual_weights(description: str, beside: Collection[str]) -> bool:
    return description == PIPELINE or usual_weights(description, beside) is not None


def shard_names(name: str) -> list[str]:
    """All the files of which `model-00002-of-00003.gguf` is one. None for any other name."""
    found = _SHARD.fullmatch(name)
    if not found or not 1 <= int(found[2]) <= int(found[3]) <= MOST_SHARDS:
        return []
    stem, _, count, suffix = found.groups()
    return [f"{stem}-{at:05}-of-{count}{suffix}" for at in range(1, int(count) + 1)]
