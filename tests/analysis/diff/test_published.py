"""Published models against their exports and ports. `NBVIZ_FAULTS=20` plants that many in each."""

import os
from itertools import count, islice

import pytest

import nbviz
from tests.analysis.diff import faults, ports
from tests.analysis.diff.test_across import assert_faithful

pytestmark = [pytest.mark.thorough, pytest.mark.slow, pytest.mark.network]
FAULTS = int(os.environ.get("NBVIZ_FAULTS", 0))
EXPORTERS = ("torchscript", "dynamo")
ALL = [(name, to) for name in faults.REPOS for to in EXPORTERS] + [
    ("minilm", "jax"),
    ("minilm", "paddle"),
]
USUAL = [("minilm", "dynamo"), ("resnet", "torchscript")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name, target", ALL if FAULTS else USUAL)
def test_a_faithful_copy_agrees_and_each_fault_is_named(name, target, tmp_path, request):
    model, x = faults.published(name)
    eager = model if name == "resnet" else faults.published(name, attn_implementation="eager")[0]
    if target == "paddle":
        request.getfixturevalue("paddle")

    def copy(slip=(None, None), seed=0):
        if target not in EXPORTERS:
            return getattr(ports, f"in_{target}")(ports.Source(model, slip, seed))
        path, dynamo = tmp_path / "model.onnx", target == "dynamo"
        if slip[0] is None:
            return faults.export(model, x, path, dynamo=dynamo)
        with faults.planted(eager, *slip, seed):
            return faults.export(eager, x, path, dynamo=dynamo)

    faithful = copy()
    assert_faithful(nbviz.diff(model, faithful, x))
    assert_faithful(
        nbviz.diff(*(nbviz.trace(m, x.numpy() if m is faithful else x) for m in (model, faithful)))
    )
    missed = []
    slips = ((faults.choose(faults.sites(model), seed), seed) for seed in count())
    harmful = (each for each in slips if faults.changes_the_output(eager, x, *each))
    for slip, seed in islice(harmful, FAULTS or 3):
        found = nbviz.diff(model, copy(slip, seed), x).first_divergence()
        assert found is None or faults.names(found, slip[1]), (slip, found)
        missed += [slip] * (found is None)
    assert len(missed) <= FAULTS // 20, missed
