"""The one list of metrics, thumbnails, and the text of a framework's ops."""

import base64

import jax
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import nbviz
from nbviz.example import example_model
from nbviz.runs.metric import Metric
from nbviz.scene import Scene
from nbviz.scene.overlays import overlay
from nbviz.scene.texts import texts
from nbviz.scene.thumbnails import COLUMNS, ROWS, thumbnails
from nbviz.tensors.cards import colors


def labels(program, name):
    shown = overlay(Scene(program), name)
    return {node.id: shown.text(node) for node in shown.numbers}


def network():
    torch.manual_seed(0)
    inner = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    return torch.nn.Sequential(inner, torch.nn.Linear(2, 2))


def test_zeros_and_output_magnitude_agree_with_torch():
    model, x = network(), torch.randn(5, 4)
    scene = Scene(nbviz.trace(model, x))
    group, relu = scene.group("0"), scene.node_of_op("relu#1")
    share = (model[0][:2](x) == 0).float().mean().item()
    zeros = overlay(scene, "zeros").numbers
    assert 0 < zeros[relu] == zeros[group] == pytest.approx(share)
    output = overlay(scene, "output").numbers[group]
    assert output == pytest.approx(model[0](x).abs().max().item())
    assert output < overlay(scene, "range").numbers[group]


def test_frozen_weights_are_told_from_trainable_ones():
    model = network()
    model[0][0].requires_grad_(False)
    program = nbviz.trace(model, torch.ones(1, 4), values=False)
    expected = {"linear#0": "frozen", "linear#2": "18", "0": "18", "linear#3": "6"}
    assert labels(program, "trainable") == expected
    assert [node.id for node in overlay(Scene(program), "trainable").zeros] == ["0"]
    assert labels(nbviz.load(example_model(1)), "trainable") == {}


def test_a_tied_weight_counts_once_in_a_group():
    layer = torch.nn.Linear(3, 3, bias=False)
    model = torch.nn.Sequential(torch.nn.Sequential(layer, torch.nn.Tanh(), layer), torch.nn.ELU())
    shown = labels(nbviz.trace(model, torch.ones(3)), "parameters")
    assert shown == {"linear#0": "9", "linear#2": "9", "0": "9"}


def test_a_metric_that_a_run_brings_is_known_by_name_and_unknowns_make_a_bound():
    program = nbviz.trace(network(), torch.ones(1, 4))
    numbers = {"linear#0": 0.002, "relu#1": None, "linear#2": 0.0005}
    program.run.metrics["time"] = Metric("time", "time", "seconds", "sum", numbers)
    assert labels(program, "time") == {"linear#0": "2 ms", "linear#2": "500 µs", "0": "≥ 2.5 ms"}
    assert nbviz.show(program, color_by="time").color_by == "time"
    with pytest.raises(nbviz.NbvizError, match=r"'time'.*not 'tim'"):
        nbviz.show(program, color_by="tim")


def thumbnail_of(x):
    scene = Scene(nbviz.trace(torch.neg, -torch.from_numpy(x)))
    places, pictures = thumbnails(scene)
    [place] = [place for place in places if place is not None]
    cells = np.frombuffer(base64.b64decode(pictures["cells"]), np.uint8)
    return cells.reshape(-1, ROWS, COLUMNS)[place]


@settings(max_examples=30)
@given(st.lists(st.integers(2, 70), min_size=1, max_size=3), st.integers(0, 1 << 30))
def test_no_thumbnail_loses_a_nan_or_a_lone_value(shape, place):
    x = np.zeros(shape, np.float32)
    for number, colour in ((np.nan, colors.NAN), (-3, 0), (1e-30, 2 * colors.ZERO)):
        x.flat[place % x.size] = number
        assert set(np.unique(thumbnail_of(x))) - {colors.ZERO} == {colour}


def test_a_thumbnail_has_the_values_where_they_are():
    x = np.zeros((32, 64), np.float32)
    x[:16, 32:], x[28:, :4] = 1, -1
    expected = np.full((ROWS, COLUMNS), colors.ZERO)
    expected[:4, 8:], expected[7, 0] = 2 * colors.ZERO, 0
    assert (thumbnail_of(x) == expected).all()


def test_without_values_there_are_no_thumbnails():
    assert thumbnails(Scene(nbviz.trace(network(), torch.ones(3, 4), values=False))) == ([], None)


def test_a_torch_program_reads_as_its_ops():
    program = nbviz.trace(torch.nn.Sequential(torch.nn.Linear(4, 2), torch.nn.ELU()), torch.ones(4))
    [text] = texts([program])
    assert text["plain"].splitlines() == [
        "Sequential(input: float32[4]):",
        "    linear: float32[2] = linear(input, 0.weight, 0.bias)  # 0",
        "    out: float32[2] = elu(linear, alpha=1.0, inplace=False)  # 1",
        "    return out",
    ]
    assert "weight=0.weight: float32[2, 4]" in text["detailed"]
    assert program.to_string(False).startswith("blocks {")


def test_every_op_of_a_body_has_its_own_line():
    def scanned(x):
        return jax.lax.scan(lambda carry, y: (carry @ carry + y, carry.sum()), x, x[0])[0] * 2

    program = nbviz.trace(scanned, jax.numpy.ones((2, 2)))
    program.ops[0].attrs["note"] = "two\nlines"
    [whole, *each] = texts([program, *program.ops])
    assert len(program.blocks) == 2
    for form in ("plain", "detailed"):
        lines = whole[form].split("\n")
        found = [lines[int(number)].strip() for number in whole["lines"].split()]
        assert found == [text.get(form, text["plain"]) for text in each]
