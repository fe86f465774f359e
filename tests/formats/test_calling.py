"""What `trace` does for every framework: it checks its arguments and keeps random state."""

import contextlib
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import nbviz

MAKERS = [np.random.default_rng, np.random.RandomState, random.Random]


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("make", MAKERS)
def test_a_models_own_generators_are_kept(make, fails):
    class Noisy(nn.Module):
        shared = make(0)

        def __init__(self):
            super().__init__()
            self.own = make(0)
            self.helpers = [SimpleNamespace(generator=make(0))]
            self.draw = make(0).random
            self.system = random.SystemRandom()

        def draws(self):
            held = (self.shared, self.own, self.helpers[0].generator)
            return [self.draw(), *(generator.random() for generator in held)]

        def forward(self, x):
            return (x * sum(self.draws())).view(7 if fails else -1)

    noisy = Noisy()
    with pytest.raises(nbviz.TraceError) if fails else contextlib.nullcontext():
        nbviz.trace(nn.Sequential(nn.Sequential(noisy)), torch.ones(2))
    assert noisy.draws() == [make(0).random()] * 4


@pytest.mark.parametrize("framework", ["torch", "jax.numpy"])
@pytest.mark.parametrize("make", MAKERS)
def test_a_functions_generators_are_kept(make, framework):
    closed, given = make(0), make(0)
    x = pytest.importorskip(framework).ones(2)
    state = random.getstate()
    nbviz.trace(lambda x, rng: x * closed.random() * rng.random() * random.random(), (x, given))
    assert closed.random() == given.random() == make(0).random()
    assert random.getstate() == state


def test_a_paddle_layers_generator_is_kept(paddle):
    class Noisy(paddle.nn.Layer):
        def forward(self, x):
            return x * self.generator.random()

    layer = Noisy()
    layer.generator = random.Random(0)
    nbviz.trace(layer, paddle.ones([2]))
    assert layer.generator.random() == random.Random(0).random()


@pytest.mark.parametrize(
    "options", [{"kwargs": [1]}, {"kwargs": {1: 2}}, {"kwargs": torch.ones(2)}, {"loss": "mse"}]
)
def test_arguments_of_the_wrong_type(options):
    with pytest.raises(nbviz.NbvizError, match=f"{next(iter(options))} must be"):
        nbviz.trace(torch.sin, torch.ones(2), **options)


def test_paths_of_the_wrong_type():
    program = nbviz.trace(torch.sin, torch.ones(2))
    with pytest.raises(nbviz.NbvizError, match=r"path must name .* type Program"):
        nbviz.report("e.html", program)
    with pytest.raises(nbviz.NbvizError, match=r"path must name .* type NoneType"):
        nbviz.export(program, None)
    with pytest.raises(nbviz.NbvizError, match=r"path must name .* type int"):
        nbviz.show(program).save(3)


def test_inference_mode_is_named():
    model, x = nn.Linear(2, 2), torch.ones(2)
    with torch.inference_mode(), pytest.raises(nbviz.NbvizError, match=r"under torch\.inference"):
        nbviz.trace(model, x, loss=torch.sum)
    with pytest.raises(nbviz.NbvizError, match="inference_mode"):
        nbviz.trace(torch.inference_mode()(model.forward), x, loss=torch.sum)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("torch.__version__ = '2.4.1'", "torch 2.4.1 (it needs 2.5 or later)"),
        ("del torch.export.ExportedProgram", "cannot import name 'ExportedProgram'"),
    ],
)
def test_with_a_torch_that_is_not_supported_tensors_and_files_still_work(change, reason):
    code = f"""
import numpy, torch, nbviz, nbviz.example
{change}
print(nbviz.tensor(torch.ones(2)).summary.max, bool(nbviz.load(nbviz.example.example_model()).ops))
layer = torch.nn.Linear(1, 1)
for call in [nbviz.load, layer], [nbviz.trace, lambda x: x, layer.bias], [nbviz.trace, len, "a"]:
    try:
        call[0](*call[1:])
    except nbviz.NbvizError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    works, *errors = done.stdout.splitlines()
    assert works == "1.0 True" and [reason in error for error in errors] == [True] * 3


def test_a_function_of_numpy_inputs_goes_to_the_framework_that_it_computes_with():
    import jax.numpy as jnp

    layer, table, x = nn.Linear(2, 2), torch.ones(2), np.ones(2, np.float32)

    def helper(x):
        return layer(torch.from_numpy(x))

    assert nbviz.trace(lambda x: helper(x), (x,)).format == "PyTorch trace"
    assert nbviz.trace(lambda x: jnp.sin(x) * len(table), (x,)).format == "JAX"


def test_a_log_keeps_what_jax_adds_to_it_but_no_tracer():
    import jax.numpy as jnp

    shapes, values = [], {"old": 1}

    def function(x):
        shapes.append(x.shape)
        values["x"] = (x,)
        return x + 1

    nbviz.trace(function, jnp.ones(2))
    assert (shapes, values) == ([(2,)], {"old": 1})
