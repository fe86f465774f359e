"""Colouring by range leaves out the fills of masks, and nothing else."""

import math

import numpy as np
import pytest
import torch

import nbviz
from nbviz.scene import Scene
from nbviz.scene.overlays import overlay
from tests.display.viewing import Apply

HIDDEN = torch.ones(30, 30).triu(1).bool()
LOWEST = torch.finfo(torch.float32).min
ADDITIVE = torch.zeros(30, 30).masked_fill(HIDDEN, LOWEST)
MASKINGS = {
    "lowest": lambda x: x.masked_fill(HIDDEN, LOWEST),
    "infinite": lambda x: x.masked_fill(HIDDEN, -math.inf),
    "mild": lambda x: x + HIDDEN.float() * -10000,
    "subtracted": lambda x: x - 1e9 * HIDDEN.float(),
    "scaled after": lambda x: (x + HIDDEN.float() * -1e9) / 8,
    "by a tensor": lambda x: torch.where(HIDDEN, torch.full([], LOWEST), x),
    "by a literal": lambda x: torch.where(HIDDEN, torch.tensor(-1e4), x),
    "half": lambda x: x.half().masked_fill(HIDDEN, torch.finfo(torch.half).min),
    "rounded": lambda x: x.bfloat16().masked_fill(HIDDEN, -1e4),
    "stored": lambda x: x + ADDITIVE,
    "twice": lambda x: x + ADDITIVE + ADDITIVE.roll(1, 0),
    "triangle": lambda x: x + torch.full((30, 30), -math.inf).triu(1),
}


def scores():
    x = torch.randn(30, 30, generator=torch.Generator().manual_seed(0))
    x[9, 2] = 7
    return x


def ranges(program):
    shown = overlay(Scene(program), "range")
    return {node.id: number for node, number in shown.numbers.items()}


@pytest.mark.parametrize("masking", MASKINGS)
def test_fills_are_left_out(masking):
    found = ranges(nbviz.trace(Apply(lambda x: MASKINGS[masking](x).softmax(-1)), scores()))
    assert max(found.values()) == 7
    assert min(found.values()) > 0


def test_a_mask_that_is_an_input_is_left_out():
    class Masked(torch.nn.Module):
        def forward(self, x, mask):
            return x + mask[None]

    assert set(ranges(nbviz.trace(Masked(), (scores(), ADDITIVE))).values()) == {7}


@pytest.mark.parametrize("fill", [LOWEST, -1e4, -math.inf])
def test_fills_are_left_out_in_jax(fill):
    import jax

    def attend(x):
        return jax.nn.softmax(jax.numpy.where(np.triu(np.ones(x.shape, bool), 1), fill, x))

    assert max(ranges(nbviz.trace(attend, jax.numpy.asarray(scores().numpy()))).values()) < 20


def test_fills_are_left_out_of_minilm_with_padding(minilm):
    ids = np.arange(1000, 1016).reshape(2, 8)
    feeds = {
        "input_ids": ids,
        "attention_mask": (ids < 1013).astype(np.int64),
        "token_type_ids": 0 * ids,
    }
    assert 10 < max(ranges(nbviz.trace(minilm, kwargs=feeds)).values()) < 1e6


@pytest.mark.parametrize(
    ("function", "largest"),
    [
        (lambda x: -(x**7), 7**7),
        (lambda x: x**7 * 1e4, 7**7 * 1e4),
        (lambda x: x.relu() * -1e5, 7e5),
        (lambda x: x.relu().log(), math.inf),
        (lambda x: -(x * 20).exp(), math.inf),
        (lambda x: x**7 + ADDITIVE, 7**7),
        (lambda x: (x * 20).exp() + ADDITIVE, math.inf),
    ],
)
def test_outliers_and_overflows_are_no_fills(function, largest):
    program = nbviz.trace(Apply(function), scores())
    assert ranges(program)[program.ops[-1].id] == pytest.approx(largest)
