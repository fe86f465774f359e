"""Findings over time, on runs with a planted cause, and on sound ones."""

import numpy as np
import pytest
import torch

import nbviz
from tests.watching.loops import Net, seeded, train


def run(change, steps=60, rate=1e-3):
    model = seeded(Net, 8, 3)
    optimizer = torch.optim.SGD(model.parameters(), rate)
    with nbviz.watch(model, optimizer) as history:
        for step in range(steps):
            with torch.no_grad():
                change(model, step)
            train(model, optimizer, 1)
    return {finding.kind: finding for finding in history.findings}


def test_the_layer_that_began_to_grow_is_named_and_not_those_after_it():
    found = run(lambda model, step: step >= 35 and model.blocks[1].fc2.weight.mul_(1.3), rate=0)
    assert found["overflow"].name == "blocks.1.fc2"
    assert 35 <= found["overflow"].step <= 39


def test_units_that_died_are_found_with_their_step():
    found = run(lambda model, step: step == 20 and model.blocks[2].fc1.bias.fill_(-100), 30)
    assert (found["dead"].name, found["dead"].step) == ("blocks.2.act", 20)
    assert (found["no-gradient"].name, found["no-gradient"].step) == ("blocks.2.fc1.weight", 20)


def test_a_spike_is_found_where_it_began():
    scales = {10: 1e4, 11: 1e-4}
    found = run(lambda model, step: model.blocks[0].fc2.weight.mul_(scales.get(step, 1)), 20, 0)
    assert [(kind, each.name, each.step) for kind, each in found.items()] == [
        ("outlier", "blocks.0.fc2", 10)
    ]


@pytest.mark.parametrize(("others", "kinds"), [(1, ["vanishing-gradient"]), (0.5, [])])
def test_a_gradient_vanishes_only_beside_the_others(others, kinds):
    with nbviz.watch({"a": np.ones(1), "b": np.ones(1)}) as history:
        for step in range(40):
            history.record(
                gradients={"a": np.full(1, 0.5**step), "b": np.full(1, others**step, float)}
            )
    assert [finding.kind for finding in history.findings] == kinds


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.Adam])
def test_a_sound_run_has_none(optimizer):
    model = seeded(Net, 16, 2)
    with nbviz.watch(model) as history:
        train(model, optimizer(model.parameters(), 0.01), 150)
    assert history.findings == []
