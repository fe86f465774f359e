"""A trace leaves no mark on JAX's arrays and caches, and computes what a plain call computes."""

from functools import lru_cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

import nbviz
from nbviz.analysis import find_nan
from nbviz.formats.jax.compat import new_ref

both_passes = pytest.mark.parametrize("backward", [False, True], ids=["forward", "backward"])


def in_a_loop(function):
    return lambda x: lax.scan(lambda c, _: (function(c), None), x, length=2)[0]


def in_a_branch(function):
    return lambda x: lax.cond(x[0] > 0, function, jnp.negative, x)


def with_a_rule(function):
    custom = jax.custom_vjp(lambda x: function(x))
    custom.defvjp(lambda x: (function(x), None), lambda _, gradient: (gradient,))
    return custom


def directly(function):
    return function


@both_passes
@pytest.mark.parametrize("inside", [directly, jax.jit, in_a_loop, in_a_branch])
def test_refs_keep_their_contents(inside, backward):
    passed, closed_over = new_ref(jnp.ones(2)), new_ref(jnp.int32(0))

    def function(total, x):
        def step(x):
            closed_over[...] += 1
            total[...] += lax.stop_gradient(x)
            return x * total[...] * closed_over[...]

        return inside(step)(x).sum()

    x = jnp.arange(1.0, 3)
    program = nbviz.trace(function, (passed, x), backward=backward)
    program.validate()
    assert (passed[...].tolist(), closed_over[...]) == ([1, 1], 0)
    assert program.fetches[0].summary.max == function(passed, x)
    held = [var for var in program.global_block().vars.values() if var.role == "constant"]
    assert sorted(var.summary.max for var in held) == [0, 1]


def test_a_ref_that_only_a_gradient_rule_holds_keeps_its_contents():
    stash = new_ref(jnp.zeros(()))

    def backward(_, gradient):
        stash[...] += gradient
        return (gradient,)

    function = jax.custom_vjp(lambda x: x)
    function.defvjp(lambda x: (x, None), backward)
    nbviz.trace(function, jnp.float32(1), backward=True)
    assert stash[...] == 0
    jax.grad(function)(1.0)
    assert stash[...] == 1


@pytest.mark.skipif(not hasattr(jax, "freeze"), reason="this JAX cannot freeze a Ref")
def test_a_frozen_ref_within_reach_is_no_obstacle():
    state = {"frozen": new_ref(jnp.ones(2))}
    state["value"] = jax.freeze(state["frozen"])
    assert nbviz.trace(lambda x: x + state["value"], jnp.ones(2)).fetches[0].summary.max == 2


DONORS = {
    "jit": lambda: jax.jit(lambda x: x * 2, donate_argnums=0),
    "pmap": lambda: jax.pmap(lambda x: x * 2, donate_argnums=0),
    "device_put": lambda: lambda x: jax.device_put(x, donate=True) * 2,
    "rule": lambda: with_a_rule(jax.jit(lambda x: x * 2, donate_argnums=0)),
}


@pytest.mark.parametrize(
    ("donor", "backward"), [*((donor, False) for donor in DONORS), ("jit", True), ("rule", True)]
)
def test_a_donated_array_survives(donor, backward):
    x, constant, double = jnp.ones((1, 64)), jnp.ones((1, 64)), DONORS[donor]()
    program = nbviz.trace(lambda x: (double(x) + double(constant)).sum(), x, backward=backward)
    assert program.fetches[0].summary.max == 256
    assert not x.is_deleted() and not constant.is_deleted()


def test_a_key_is_not_consumed():
    with jax.debug_key_reuse(True):
        key = jax.random.key(0)
        program = nbviz.trace(lambda key: jax.random.split(key), key)
        assert len(jax.random.split(key)) == program.fetches[0].shape[0]


CALLBACKS = {
    "debug": lambda note: jax.debug.callback(note) or 1,
    "io": lambda note: io_callback(note, jnp.int32(0)),
    "pure": lambda note: jax.pure_callback(note, jnp.int32(0)),
}


@both_passes
@pytest.mark.parametrize("inside", [directly, jax.jit, in_a_loop, in_a_branch, with_a_rule])
@pytest.mark.parametrize("callback", ["debug", "pure"])
def test_a_callback_runs_as_often_as_in_a_plain_call(callback, inside, backward):
    calls = []

    def note():
        calls.append(None)
        return np.int32(2)

    step = inside(lambda x: x * CALLBACKS[callback](note))

    def function(x):
        return step(x).sum()

    x = jnp.ones(2)
    traced = nbviz.trace(function, x, backward=backward).fetches[0].summary.max
    jax.effects_barrier()
    count = len(calls)
    calls.clear()
    assert traced == (jax.value_and_grad(function)(x)[0] if backward else function(x))
    jax.effects_barrier()
    assert count == len(calls) > 0


def test_data_that_a_callback_reads_is_read_once_for_values_and_gradients():
    batches = iter(np.int32([3, 5]))
    program = nbviz.trace(
        lambda x: x * CALLBACKS["io"](lambda: next(batches)), jnp.float32(1), backward=True
    )
    assert program.fetches[0].summary.max == program.feeds[0].grad_summary.max == 3
    assert next(batches) == 5


@pytest.mark.parametrize("inside", [jax.jit, lambda step: lambda x: lax.map(step, x)])
def test_no_tracer_is_left_in_a_cache(inside):
    tables = {}
    step = inside(lambda x: x * tables["scale"].sum())

    def function(x):
        tables["scale"] = jnp.arange(3.0)
        return step(x)

    x = jnp.ones(2)
    for _ in range(2):
        assert nbviz.trace(function, x).fetches[0].summary.max == 3
    assert function(x).tolist() == [3, 3]


@pytest.mark.parametrize("maxsize", [None, 8])
def test_no_tracer_is_left_in_a_memoized_function(maxsize):
    table = lru_cache(maxsize)(lambda size: jnp.arange(size))

    def function(x):
        return x + table(len(x))

    function(jnp.ones(2))
    nbviz.trace(function, jnp.ones(3))
    assert function(jnp.ones(3)).tolist() == [1, 2, 3]


def test_a_jitted_function_keeps_what_its_first_plain_call_saw():
    settings = {"scale": 1}
    function = jax.jit(lambda x: x * settings["scale"])
    x = jnp.ones(2)
    nbviz.trace(function, x)
    settings["scale"] = 2
    assert function(x).max() == 2
    settings["scale"] = 3
    assert nbviz.trace(function, x).fetches[0].summary.max == function(x).max() == 2


@pytest.mark.parametrize("inside", [directly, jax.jit, in_a_branch])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.log(jnp.exp(x)) - jnp.log(jnp.exp(x + 1)),
        lambda x: jnp.sqrt(x / 7 * (x / 3) - x * x / 21),
    ],
)
def test_results_are_those_of_the_compiled_code(function, inside):
    function, x = inside(function), jnp.linspace(100, 300, 64)
    program = nbviz.trace(function, x, values="full")
    np.testing.assert_array_equal(program.fetches[0].read(), function(x))
    assert all(op.output_vars[0].summary for op in program.ops if op.type in ("exp", "sqrt"))
    assert find_nan(program) or not jnp.isnan(function(x)).any()


@pytest.mark.skipif(not hasattr(lax, "empty"), reason="this JAX has no uninitialised arrays")
@both_passes
@pytest.mark.parametrize("inside", [directly, jax.jit])
@pytest.mark.parametrize("written", [2, 3])
def test_uninitialised_memory_is_not_summarised(written, inside, backward):
    def fill(x):
        rows = lax.empty((6,), x.dtype).reshape(3, 2).at[0].set(x)
        return lax.fori_loop(1, written, lambda i, rows: rows.at[i].set(x), rows).sum()

    program = nbviz.trace(inside(fill), jnp.ones(2), values="full", backward=backward)
    ops = [op for op in program.ops if op.type in ("empty", "reshape", "scatter")]
    for op in ops[:3]:
        (var,) = op.output_vars
        assert (var.summary, var.read) == (None, None) and "uninitialised" in var.absent
    total = program.fetches[0].summary
    assert total.max == 6 if written == 3 else total is None


@pytest.mark.skipif(not hasattr(jax.lax, "empty"), reason="this JAX has no lax.empty")
def test_an_output_that_depends_on_uninitialised_memory_is_noted():
    program = nbviz.trace(lambda x: x + jax.lax.empty((2,), "float32"), jnp.ones(2))
    assert "out depends on uninitialised memory" in program.notes[0]
