"""The Hugging Face models that tests and benchmarks download, each at one revision."""

from pathlib import Path

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
REVISIONS = {
    "HuggingFaceTB/SmolLM2-135M": "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
    "onnx-community/Kokoro-82M-v1.0-ONNX": "1939ad2a8e416c0acfeecc08a694d14ef25f2231",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "rhasspy/piper-voices": "787e2bde51f316fdd6727dbe37b765f37c766413",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
ONNX_FILES = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


def onnx_file(name):
    from huggingface_hub import hf_hub_download

    repo, filename = ONNX_FILES[name]
    return Path(hf_hub_download(repo, filename, revision=REVISIONS[repo]))


def snapshot(repo):
    """The folder with a model's config and safetensors."""
    from huggingface_hub import snapshot_download

    wanted = ["config.json", "model.safetensors"]
    return Path(snapshot_download(repo, revision=REVISIONS[repo], allow_patterns=wanted))


def pretrained(kind, repo, **options):
    """`kind.from_pretrained(repo, **options)`, for a class of transformers."""
    return kind.from_pretrained(repo, revision=REVISIONS[repo], **options)
