"""`nbviz.tensor` of a program's value, and of an optimizer."""

import importlib.util
import os
import subprocess
import sys

import pytest
import torch

import nbviz


def network():
    return torch.nn.Sequential(torch.nn.Linear(40, 50), torch.nn.Tanh(), torch.nn.Linear(50, 2))


def test_a_kept_value_is_a_tensor_like_any_other():
    model, x = network(), torch.randn(30, 40)
    var = nbviz.trace(model, x, backward=True, loss=torch.sum)["1"].output
    var.measurement.labels = {0: [f"row{at}" for at in range(30)]}
    view = nbviz.tensor(var)
    assert view[3, 4].summary.max == model[:2](x)[3, 4].item()
    assert all(part in view._repr_html_() for part in (var.name, "row29", "Gradient"))


def test_a_value_that_was_not_kept_shows_its_summary_and_says_how_to_keep_it():
    program = nbviz.trace(lambda x: x.expand(8000, -1).sum(), torch.randn(1, 5000))
    var = program.ops[0].output_vars[0]
    view = nbviz.tensor(var, names="a b")
    assert view.summary is var.summary and repr(view) == var.summary.text()
    assert "heat map" in view._repr_html_()
    with pytest.raises(nbviz.NbvizError, match="keep="):
        view[0]


def test_a_weight_that_was_trained_since_is_not_passed_off_as_the_traced_one():
    model = network()
    weight = nbviz.trace(model, torch.randn(3, 40)).var("0.weight")
    model[0].weight.data.zero_()
    view = nbviz.tensor(weight)
    assert view.summary.max == weight.summary.max > 0
    with pytest.raises(nbviz.NbvizError, match="changed"):
        view[0]


def test_a_value_of_a_program_that_never_ran_is_refused():
    with pytest.raises(nbviz.NbvizError, match="x has no values"):
        nbviz.tensor(nbviz.Program().global_block().create_var("x", [2], "float32"))


def stepped(optimizer):
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    return optimizer


def test_a_torch_optimizer_is_named_by_its_model_and_read_anew():
    model = network()
    groups = [{"params": model[2].parameters()}, {"params": [model[0].bias], "lr": 0.5}]
    optimizer = torch.optim.Adam(groups)
    view = nbviz.tensor(optimizer)
    assert not view.summaries and not optimizer.state
    stepped(optimizer)
    assert view["2.weight"]["exp_avg"].summary.shape == (2, 50)
    assert view["0.bias"]["exp_avg"].summary.max == pytest.approx(0.1)
    assert "0.weight" not in repr(view) and "0.5" in repr(view)


def test_parameters_of_two_models_or_of_none_are_told_apart():
    one, two = torch.nn.Linear(2, 3), torch.nn.Linear(3, 4)
    loose = torch.zeros(5, requires_grad=True)
    optimizer = stepped(torch.optim.SGD([one.weight, two.weight, loose], momentum=0.9))
    shapes = {name: each.shape for name, each in nbviz.tensor(optimizer).summaries.items()}
    assert sorted(shapes.values()) == [(3, 2), (4, 3), (5,)]
    assert shapes['parameter 2["momentum_buffer"]'] == (5,)


def test_a_paddle_optimizer(paddle):
    model = paddle.nn.Sequential(("head", paddle.nn.Linear(3, 2)))
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    model(paddle.ones([1, 3])).sum().backward()
    optimizer.step()
    assert nbviz.tensor(optimizer)["head.weight"]["moment1"].summary.shape == (3, 2)


def test_a_flax_optimizer():
    nnx, optax = pytest.importorskip("flax.nnx"), pytest.importorskip("optax")
    model = nnx.Linear(3, 2, rngs=nnx.Rngs(0))
    summaries = nbviz.tensor(nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)).summaries
    (moment,) = (each for name, each in summaries.items() if "mu" in name and "kernel" in name)
    assert moment.shape == (3, 2)


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("keras"), reason="needs Keras")
def test_a_keras_optimizer(tmp_path):
    script = """
import keras, nbviz
layer, optimizer = keras.layers.Dense(2, name="head"), keras.optimizers.Adam()
layer.build((1, 3))
optimizer.build(layer.weights)
assert nbviz.tensor(optimizer)["head_kernel_momentum"].summary.shape == (3, 2)
"""
    environment = os.environ | {"KERAS_BACKEND": "jax", "KERAS_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
