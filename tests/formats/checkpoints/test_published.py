"""Published folders, against the libraries that load them."""

import numpy as np
import pytest

import nbviz
from tests.published import SMOLLM2, snapshot

pytestmark = [pytest.mark.slow, pytest.mark.thorough, pytest.mark.network]


@pytest.mark.parametrize("repo", [SMOLLM2, "microsoft/resnet-50", "distilbert/distilgpt2"])
def test_the_tree_and_the_trace_have_the_weights_that_transformers_loads(repo):
    transformers = pytest.importorskip("transformers", minversion="5.27")
    tree, traced = nbviz.load(folder := snapshot(repo)), nbviz.trace(folder)
    weights = dict(getattr(transformers, tree.name).from_pretrained(folder).named_parameters())
    for program in (tree, traced):
        assert {var.name for var in program.parameters} == weights.keys()
        for var in program.parameters:
            assert np.array_equal(var.read().astype("f4"), weights[var.name].detach().float())
