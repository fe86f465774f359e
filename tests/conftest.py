import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of published Paddle programs, with their `expected.json`."""
    if "NBVIZ_CORPUS" not in os.environ:
        pytest.skip("NBVIZ_CORPUS is not set")
    return Path(os.environ["NBVIZ_CORPUS"]) / "paddle"


def _download(repo, filename):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repo, filename))


@pytest.fixture(scope="session")
def minilm():
    return _download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


@pytest.fixture(scope="session")
def piper():
    return _download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
