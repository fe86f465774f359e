"""Random models with state in random places go on after a trace as they do without one."""

import contextlib
import functools
import random
from collections import OrderedDict, deque
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import nbviz

GLOBAL = {}


# Each of these puts an object somewhere, and returns a function that fetches it.


def in_closure(value):
    return lambda: value


def in_global(value):
    key = len(GLOBAL)
    GLOBAL[key] = value
    return lambda: GLOBAL[key]


def in_containers(value):
    nest = OrderedDict(key=[(deque([value]),)])
    return lambda: nest["key"][0][0][0]


def in_object(value):
    class Holder:
        __slots__ = ("inner",)

        def __call__(self):
            return self.inner.value

    holder = Holder()
    holder.inner = SimpleNamespace(value=value)
    return holder


def in_class(value):
    return type("Holder", (), {"value": [value], "get": classmethod(lambda cls: cls.value[0])}).get


def in_partial(value):
    return functools.partial(lambda held, default=None: held, value)


def in_default(value):
    return lambda held=value: held


PLACES = [in_closure, in_global, in_containers, in_object, in_class, in_partial, in_default]


# Each of these makes a function of one array that changes its own state. They suit any framework.


def counter():
    count = 0

    def apply(x):
        nonlocal count
        count += 1
        return x + count

    return apply


def numpy_average():
    state = SimpleNamespace(total=np.zeros(3), count=0)

    def apply(x):
        state.total[state.count % 3] += state.count + 1
        state.count += 1
        return x + float(state.total.sum() / state.count)

    return apply


def generators():
    own = np.random.default_rng(0), random.Random(0), random, np.random
    return lambda x: x + sum([float(generator.random()) for generator in own])


def memo():
    offset = functools.cache(lambda key: random.random())
    return lambda x: x + offset(1) + random.random()


def last_input():
    state = {}

    def apply(x):
        earlier, state["last"] = state.get("last", 0), x
        return x + earlier

    return apply


def history():
    seen = deque(maxlen=2)

    def apply(x):
        seen.append(x)
        return seen[0] + x

    return apply


PYTHON = [counter, numpy_average, generators, memo, last_input, history]


def key_cache():
    cache = SimpleNamespace(keys=torch.zeros(16, 4, 3), filled=0)

    def apply(x):
        cache.keys[cache.filled] = x.detach()
        cache.filled += 1
        return x + cache.keys[: cache.filled].mean(0)

    return apply


def layers():
    norm = nn.utils.parametrizations.spectral_norm(nn.Linear(3, 3))
    return nn.Sequential(norm, nn.BatchNorm1d(3), nn.Dropout())


def shared_with_numpy():
    array = np.zeros(3, np.float32)
    tensor = torch.from_numpy(array)

    def apply(x):
        array[0] += 1
        return x + tensor.add_(1)

    return apply


def swapped_weights():
    net = nn.Sequential(nn.Linear(3, 3), nn.Dropout())

    def apply(x):
        doubled = {name: weight * 2 for name, weight in net.named_parameters()}
        y = torch.func.functional_call(net.eval(), doubled, x)
        return net.train()(y) + torch.func.vmap(torch.func.grad(lambda r: r.sin().sum()))(x)

    return apply


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.count = 0

    def forward(self, x):
        self.count += 1
        self.total = self.total + x.detach().sum(0)
        return x + self.total / self.count


def scripted():
    return torch.jit.script(Accumulator())


def inner_training(optimizer=torch.optim.AdamW, **options):
    net = nn.Linear(3, 3)
    optimizer = optimizer(net.parameters(), 0.1, **options)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)

    def apply(x):
        net(x.detach()).square().mean().backward()
        optimizer.step()
        scheduler.step()
        return x + net(x).detach()

    return apply


TORCH = [
    *(key_cache, layers, shared_with_numpy, swapped_weights, scripted, inner_training),
    functools.partial(inner_training, fused=True),
    functools.partial(inner_training, torch.optim.SGD, momentum=0.9, foreach=True),
]


def recipes(makers):
    return st.lists(
        st.tuples(st.sampled_from(makers), st.sampled_from(PLACES)), min_size=1, max_size=4
    )


def build(recipe):
    GLOBAL.clear()
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    return [place(make()) for make, place in recipe]


class Net(nn.Linear):
    def forward(self, x, alias, fails=False):
        alias.mul_(1.5)
        x = super().forward(x.clone())
        for fetch in self.parts:
            x = fetch()(x)
        return x.view(7) if fails else x


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@settings(max_examples=60)
@given(
    recipes(PYTHON + TORCH),
    st.sampled_from(["call", "gradients", "no values", "failure", "step"]),
    st.integers(0, 2),
)
def test_torch(recipe, traced, when):
    def train(when):
        parts, model = build(recipe), Net(3, 3)
        model.parts, x = parts, torch.randn(4, 3)
        optimizer = torch.optim.Adam(model.parameters())

        def step(x):
            output = model(x, x[1:])
            optimizer.zero_grad()
            output.sum().backward(retain_graph=True, inputs=[model.bias])
            optimizer.step()
            return output

        results = []
        for number in range(3):
            if number == when:
                options = {"gradients": {"loss": torch.sum}, "no values": {"values": False}}
                call = (step, x) if traced == "step" else (model, (x, x[1:], traced == "failure"))
                with contextlib.suppress(nbviz.TraceError):
                    shown = nbviz.trace(*call, **options.get(traced, {})).fetches[0].summary
            results.append(step(x).detach().numpy())
            if number == when and traced in ("call", "step"):
                assert (shown.min, shown.max) == (results[-1].min(), results[-1].max())
        return np.stack([*results, x.numpy()]).tobytes()

    assert train(when) == train(None)


@settings(max_examples=25)
@given(recipes(PYTHON), st.integers(0, 2), st.booleans())
def test_jax(recipe, when, fails):
    import jax.numpy as jnp

    def run(when):
        parts, x = build(recipe), jnp.arange(3.0)

        def function(x, fails=False):
            for fetch in parts:
                x = fetch()(x)
            return x.reshape(7) if fails else x

        results = []
        for number in range(3):
            if number == when:
                with pytest.raises(nbviz.TraceError) if fails else contextlib.nullcontext():
                    nbviz.trace(function, (x, fails))
            results.append(function(x))
        return np.stack(results).tobytes()

    assert run(when) == run(None)


@pytest.mark.slow
@settings(max_examples=12)
@given(recipes([numpy_average, generators, memo, history]), st.integers(0, 2))
def test_paddle(paddle, recipe, when):
    class Layer(paddle.nn.Layer):
        def __init__(self, parts):
            super().__init__()
            self.norm, self.dropout = paddle.nn.BatchNorm1D(3), paddle.nn.Dropout()
            self.parts, self.state = parts, SimpleNamespace(calls=0)

        def forward(self, x):
            self.state.calls += 1
            return self.dropout(self.norm(apply_all(self.parts, x))) * self.state.calls + x

    @paddle.jit.not_to_static
    def apply_all(parts, x):
        return functools.reduce(lambda x, fetch: fetch()(x), parts, x)

    def train(when):
        paddle.seed(0)
        layer, x = Layer(build(recipe)), paddle.randn([4, 3])
        optimizer = paddle.optimizer.Adam(0.1, parameters=layer.parameters())
        results = []
        for number in range(3):
            if number == when:
                nbviz.trace(layer, x)
            results.append(layer(x))
            results[-1].square().sum().backward()
            optimizer.step()
        return [array.numpy().tobytes() for array in (*results, *layer.state_dict().values())]

    assert train(when) == train(None)


@pytest.mark.parametrize(
    "use",
    [lambda t: t * 2, lambda t: 1 - t, lambda t: t[:1], lambda t: t.detach().clone().T],
)
def test_paddle_code_that_is_not_converted_may_use_a_held_tensor(paddle, use):
    class Layer(paddle.nn.Layer):
        def forward(self, x):
            return helper(x)

    @paddle.jit.not_to_static
    def helper(x):
        return use(held) + x

    held, x = paddle.full([2], 3.0), paddle.ones([2])
    assert nbviz.trace(Layer(), x).fetches[0].summary.max == Layer()(x).max().item()
