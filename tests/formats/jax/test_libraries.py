"""Models of Flax NNX and Equinox."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nbviz
from nbviz.analysis import op_cost

X = np.arange(8, dtype="float32").reshape(2, 4)


def squares(out):
    return jnp.square(out).sum()


def scopes(program):
    return {op.scope for block in program.blocks for op in block.ops}


def names(variables):
    return {var.name for var in variables}


@pytest.fixture
def nnx():
    return pytest.importorskip("flax.nnx")


@pytest.fixture
def net(nnx):
    class Net(nnx.Module):
        def __init__(self, rngs):
            self.dense, self.norm = nnx.Linear(4, 3, rngs=rngs), nnx.BatchNorm(3, rngs=rngs)
            self.drop = nnx.Dropout(0.2, rngs=rngs)
            self.tied = nnx.data([nnx.Linear(3, 3, use_bias=False, rngs=rngs) for _ in range(2)])
            self.tied[1].kernel = self.tied[0].kernel

        def __call__(self, x):
            x = self.drop(self.norm(self.dense(x)))
            self.hidden = nnx.Intermediate(x)
            return self.head(x)

        @nnx.jit
        def head(self, x):
            return self.tied[1](self.tied[0](x))

    return Net(nnx.Rngs(0))


WEIGHTS = {"dense.kernel", "dense.bias", "norm.scale", "norm.bias", "tied.0.kernel"}


@pytest.mark.slow
def test_nnx(nnx, net):
    untouched, call = nnx.clone(net), type(net).__call__
    program = nbviz.trace(net, X, loss=squares)
    program.validate()
    assert (names(program.parameters), names(program.feeds)) == (WEIGHTS, {"x"})
    assert program.var("norm.mean").role == "buffer"
    assert scopes(program) >= {("dense",), ("norm",), ("drop",), ("tied.0",), ("tied.1",)}
    assert program.scope_types["norm",] == "BatchNorm"
    gradients = nnx.grad(lambda model: squares(model(X)))(nnx.clone(net))
    expected = np.linalg.norm(gradients["tied"][0]["kernel"][...])
    assert program.var("tied.0.kernel").grad_summary.norm == pytest.approx(expected, rel=1e-4)
    assert not hasattr(net, "hidden") and type(net).__call__ is call
    np.testing.assert_array_equal(net(X), untouched(X))
    np.testing.assert_array_equal(net.norm.mean[...], untouched.norm.mean[...])


def test_nnx_however_the_call_reaches_it(nnx, net):
    for function, args in [(lambda x: net(x), (X,)), (nnx.jit(lambda net, x: net(x)), (net, X))]:
        program = nbviz.trace(function, args, values=False)
        assert names(program.parameters) == {f"net.{name}" for name in WEIGHTS}
        assert ("net", "dense") in scopes(program)
    assert names(nbviz.trace(net.head, X[:, :3], values=False).parameters) == WEIGHTS
    assert names(nbviz.load(net).parameters) == WEIGHTS


def test_nnx_is_whole_after_a_failure(net):
    kernel = net.dense.kernel
    with pytest.raises(nbviz.TraceError, match="test_libraries"):
        nbviz.trace(lambda x: net(x) @ x, X)
    assert net.dense.kernel is kernel and net.drop.rngs.count[...] == 0


def test_nnx_state_is_a_table(nnx, net):
    view = nbviz.tensor(nnx.state(net))
    assert view.summaries['norm["var"]'].mean == 1
    assert view["dense"]["kernel"].summary.shape == (4, 3)


@pytest.mark.slow
def test_equinox():
    eqx = pytest.importorskip("equinox")
    model = eqx.nn.MLP(4, 2, 3, 1, key=jax.random.key(0))
    gradients = eqx.filter_grad(lambda model: squares(jax.vmap(model)(X)))(model)
    program = nbviz.trace(jax.vmap(model), X, loss=squares)
    assert (program.name, sum(var.size for var in program.parameters)) == ("MLP", 23)
    assert scopes(program) == {(), ("layers.0",), ("layers.1",), ("loss",)}
    expected = np.linalg.norm(gradients.layers[0].weight)
    assert program.var("layers.0.weight").grad_summary.norm == pytest.approx(expected, rel=1e-4)
    assert not isinstance(model.layers[0].weight, jax.core.Tracer)
    for function, args in [(eqx.filter_jit(model), X[0]), (lambda f, x: f(x), (model, X[0]))]:
        program = nbviz.trace(function, args)
        assert (len(program.parameters), names(program.feeds)) == (4, {"x"})
        assert program.fetches[0].summary.max == pytest.approx(model(X[0]).max())


def test_a_transposed_convolution_counts_no_inserted_zeros():
    x, kernel = jnp.ones((1, 5, 5, 3)), jnp.ones((4, 4, 3, 8))
    program = nbviz.trace(lambda x, k: jax.lax.conv_transpose(x, k, (2, 2), "VALID"), (x, kernel))
    assert sum(op_cost(op).flops for op in program.ops) == 2 * 25 * kernel.size
