import numpy as np
import pytest
import torch

import nbviz
from nbviz.example import example_model
from nbviz.scene import Scene
from nbviz.scene.overlays import overlay


def numbers(scene, color_by):
    return {node.id: number for node, number in overlay(scene, color_by).numbers.items()}


def test_overlays_of_a_trace_agree_with_torch():
    torch.manual_seed(0)
    inner = torch.nn.Sequential(torch.nn.Linear(4, 8, bias=False), torch.nn.ReLU())
    model, x = torch.nn.Sequential(inner, torch.nn.Tanh()), torch.randn(3, 4)
    scene = Scene(nbviz.trace(model, x, backward=True, loss=torch.sum))
    hidden = inner[0](x)
    hidden.retain_grad()
    hidden.relu().tanh().sum().backward()
    assert numbers(scene, "parameters")["0"] == 32
    assert numbers(scene, "flops")["linear#0"] == 2 * 3 * 4 * 8
    assert numbers(scene, "memory")["0"] == 2 * hidden.nbytes
    assert numbers(scene, "range")["0"] == pytest.approx(hidden.abs().max().item())
    largest = max(hidden.grad.norm(), inner[0].weight.grad.norm()).item()
    assert numbers(scene, "gradient")["linear#0"] == pytest.approx(largest)


def test_own_numbers_sum_up_unless_a_scope_has_its_own():
    scene = Scene(nbviz.load(example_model()))
    given = {
        "Gelu#14": np.float32(1),
        "layer.0.mlp.up": 2,
        "Softmax#8": 9,
        ("layer.0", "attention"): 4,
    }
    found = numbers(scene, given)
    assert (found["layer.0/mlp"], found["layer.0/attention"], found["layer.0"]) == (3, 4, 7)


@pytest.mark.parametrize(
    ("how", "combined"),
    [("sum", 30), ("max", 20), ("min", 4), ("mean", 10), ("median", 6), ("last", 6), (np.ptp, 16)],
)
def test_a_group_combines_all_the_numbers_in_it_at_once(how, combined):
    given = {"layer.0.mlp.down": 6, "Gelu#14": 4, "layer.0.attention": 20}
    found = numbers(Scene(nbviz.load(example_model())), (given, how))
    assert (found["layer.0"], found["layer.0/attention"], found["Gelu#14"]) == (combined, 20, 4)


def test_own_infinities_are_the_ends_of_the_scale():
    scene = Scene(nbviz.load(example_model()))
    given = {"MatMul#2": 1, "MatMul#3": 1e4, "Softmax#8": -np.inf, "Gelu#14": np.inf}
    shown = overlay(scene, (given, "max"))
    low, high, below, above = (shown.tint(scene.node_of_op(op)) for op in given)
    assert low == below != high == above


@pytest.mark.parametrize(
    ("color_by", "cause"),
    [
        ("size", "'size'"),
        ({"nope": 1}, "'nope'"),
        ({"Gelu#14": "x"}, "'x'"),
        (({"Gelu#14": 1}, "average"), "'mean'.*not 'average'"),
        (({"Gelu#14": 1}, str), "function gave is '.1.0.'"),
        (("flops", "max"), "not .'flops', 'max'."),
    ],
)
def test_bad_colourings_are_refused_by_name(color_by, cause):
    with pytest.raises(nbviz.NbvizError, match=cause):
        nbviz.show(example_model(), color_by=color_by)
