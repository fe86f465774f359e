"""The outline and first view of real architectures. After a change that is meant, run

    NBVIZ_UPDATE_SNAPSHOTS=1 pytest tests/scene/test_snapshots.py

and read the diff of `snapshots/`.
"""

import os
from importlib.metadata import version
from pathlib import Path

import onnx
import onnxruntime
import pytest

import nbviz
from nbviz.scene import Scene
from tests.programs import transformer
from tests.scene.architectures import from_jax, from_paddle, from_torch, from_transformers
from tests.scene.checks import check_scene
from tests.scene.describing import describe

SNAPSHOTS = Path(__file__).parent / "snapshots"
UPDATE = bool(os.environ.get("NBVIZ_UPDATE_SNAPSHOTS"))
PUBLISHED_PADDLE = [
    "blazeface/__model__",
    "lac_gru_crf/__model__",
    "mobilenet_v1_int8/int8_infer.pdmodel",
    "pir_ifelse/model.json",
    "pir_ppocr_v5_mobile_det/inference.json",
    "pir_ppocr_v5_server_rec/inference.json",
    "ppocr_v2_cls/inference.pdmodel",
    "slanet_plus/inference.pdmodel",
]


def compare(name, build, made_with=()):
    """Another release of a package in `made_with` runs other ops, so it is not compared."""
    path = SNAPSHOTS / f"{name}.txt"
    releases = [f"{package} {version(package).partition('+')[0]}" for package in made_with]
    heading = f"{name}, made with {' and '.join(releases)}" if releases else name
    if not UPDATE:
        recorded, _, expected = path.read_text("utf-8").partition("\n")
        if recorded != heading:
            pytest.skip(f"the snapshot is of {recorded}, but this is {heading}")
    scene = Scene(build())
    check_scene(scene)
    if UPDATE:
        path.write_text(f"{heading}\n{describe(scene)}", "utf-8")
    else:
        assert describe(scene) == expected, f"{path.name} differs. {__doc__}"


def without_scopes(path):
    model = onnx.load(path)
    for node in model.graph.node:
        node.name = ""
    return model


@pytest.mark.slow
@pytest.mark.parametrize("name", from_transformers.NAMES)
def test_transformers(name):
    compare(f"torch_{name}", lambda: from_transformers.build(name), ["torch", "transformers"])


@pytest.mark.parametrize("name", from_torch.NAMES)
def test_torch(name):
    compare(f"torch_{name}", lambda: from_torch.build(name), ["torch"])


@pytest.mark.parametrize("name", from_jax.NAMES)
def test_jax(name):
    compare(f"jax_{name}", lambda: from_jax.build(name), ["jax"])


@pytest.mark.parametrize("name", from_paddle.NAMES)
def test_paddle(name, paddle, static):
    compare(f"paddle_{name}", lambda: from_paddle.build(name, paddle, static), ["paddlepaddle"])


@pytest.mark.parametrize("file", PUBLISHED_PADDLE)
def test_published_paddle(file, corpus):
    compare(f"paddle_{Path(file).parent}", lambda: nbviz.load(corpus / file))


def test_onnx_minilm(minilm):
    compare("onnx_minilm", lambda: nbviz.load(minilm))


def test_onnx_minilm_without_scopes(minilm):
    compare("onnx_minilm_unscoped", lambda: nbviz.load(without_scopes(minilm)))


def test_onnx_piper(piper):
    compare("onnx_piper", lambda: nbviz.load(piper))


def test_onnx_piper_without_scopes(piper):
    compare("onnx_piper_unscoped", lambda: nbviz.load(without_scopes(piper)))


@pytest.mark.slow
def test_onnx_piper_reordered_by_onnxruntime(piper, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path := tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(piper, options)
    compare("onnx_piper_optimised", lambda: nbviz.load(path), ["onnxruntime"])


def test_onnx_transformer_without_any_names():
    compare("onnx_transformer_unnamed", lambda: nbviz.load(transformer(12, named=False)))
