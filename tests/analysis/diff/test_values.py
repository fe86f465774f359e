"""Weights and traced values, with numpy as the oracle."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import nbviz
from nbviz.analysis.diff import diff
from nbviz.runs.keeping import Keeper
from nbviz.runs.run import Run
from nbviz.tensors import summarize


def with_weight(array):
    program = nbviz.Program()
    block = program.global_block()
    block.append_op("mul", {"weight": block.create_var("w", role="parameter", value=array)}, "y")
    return program


def with_result(array, *, full=True):
    program = nbviz.Program()
    var = program.global_block().append_op("make", None, "y").output_vars[0]
    program.run = Run(Keeper(everything=full))
    program.run.observe(var, array, lambda same: same)
    return program


def divergence(before, after, *, full=True, **tolerance):
    programs = with_result(before, full=full), with_result(after, full=full)
    return diff(*programs, **tolerance).first_divergence()


def test_one_bit_of_a_large_weight_is_found_in_little_memory():
    before = np.random.default_rng(0).random((3000, 3000), np.float32)
    after = before.copy()
    before[0, 0] = after[0, 0] = np.nan
    assert not diff(with_weight(before), with_weight(after))
    after[-1, -1] = np.nextafter(after[-1, -1], np.float32(2))
    tracemalloc.start()
    result = diff(with_weight(before), with_weight(after))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    [change] = result.changes.values()
    assert [label for label, _, _ in change.values] == ["weight"]
    assert peak < before.nbytes / 8


@pytest.mark.parametrize(
    "before, after",
    [
        (np.array(2**62), np.array(2**62 + 1)),
        (np.array([True, False]), np.array([False, True])),
        (np.array([1 + 1j]), np.array([1 - 1j])),
        (np.array([1, 2], ml_dtypes.bfloat16), np.array([2, 1], ml_dtypes.bfloat16)),
        (np.array([1, 2], ml_dtypes.int4), np.array([2, 1], ml_dtypes.int4)),
        (np.zeros((0, 2)), np.zeros((0, 3))),
        (np.array([np.inf]), np.array([np.nan])),
        (np.array([1e200, 0]), np.array([-1e200, 0])),
    ],
)
def test_every_kind_of_value(before, after):
    assert not diff(with_weight(before), with_weight(before.copy()))
    assert len(diff(with_weight(before), with_weight(after)).changed) == 1
    assert divergence(before, before.copy()) is None
    assert divergence(before, after) is not None


def test_weights_of_text():
    first, second = (np.array(["a", last], object) for last in "bc")
    assert not diff(with_weight(first), with_weight(first.copy()))
    assert diff(with_weight(first), with_weight(second))


numbers = arrays(np.float32, (3, 4), elements=st.floats(width=32) | st.sampled_from([1, 1.125]))


@given(numbers, numbers, st.sampled_from([0, 0.01, 0.5]), st.sampled_from([0, 0.2]))
def test_a_given_tolerance_is_numpys(before, after, rtol, atol):
    close = np.isclose(after.astype(float), before.astype(float), rtol, atol, equal_nan=True)
    found = divergence(before, after, rtol=rtol, atol=atol)
    assert (found is None) == close.all()
    if found:
        assert found.difference.startswith(f"{np.count_nonzero(~close)} of 12 values")


@given(st.integers(0, 1000), st.sampled_from([5, 10_000]), st.floats(-20, 20), st.booleans())
def test_rounding_is_no_divergence_at_any_scale(seed, size, exponent, full):
    before = np.random.default_rng(seed).normal(size=size) * 10**exponent
    for dtype in (np.float32, ml_dtypes.bfloat16):
        assert divergence(before, before.astype(dtype), full=full) is None
        assert divergence(before, (before * 1.5).astype(dtype), full=full) is not None


@pytest.mark.parametrize("full", [True, False])
def test_a_mask_hides_no_difference(full):
    scores = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
    mask = np.triu(np.full((16, 16), np.finfo(np.float32).min), 1)
    assert divergence(scores + mask, scores * 1.01 + mask, full=full) is not None


def test_the_worst_element_is_named_and_summaries_own_up():
    before = np.random.default_rng(0).normal(size=(1000, 600)).astype(np.float32)
    before[900, 7] = 0.25
    after = before.copy()
    after[900, 7] = 0.5
    found = divergence(before, after)
    assert found.by_element and "0.250 → 0.500 at [900, 7]" in found.message
    found = divergence(before, after, full=False)
    assert not found.by_element and "values at [900, 7] differ" in found.message
    after[900, 7] = 0.2501
    blind = diff(with_result(before, full=False), with_result(after, full=False))
    assert blind.first_divergence() is None and "by their summaries" in blind.notes[-1]
    found = divergence(before, before[::-1], full=False)
    assert not found.by_element and "by their summaries" in found.message


def test_notes_and_text_quote_no_values():
    result = diff(with_result(np.array([123.0])), with_result(np.array([456.0])))
    assert "456" in result.first_divergence().message
    assert "456" not in result.to_string() and "Values first differ at make#0" in result.notes[-1]
    assert result.changed == [] and result.changes[result.divergence].values


def test_bad_requests():
    plain = with_weight(np.ones(2))
    with pytest.raises(nbviz.NbvizError, match="two traces"):
        diff(plain, plain).first_divergence()
    for bad in (-1, float("nan"), "0.1"):
        with pytest.raises(nbviz.NbvizError, match="rtol must be"):
            diff(plain, plain, rtol=bad)


@pytest.mark.parametrize("full", [True, False])
def test_an_outlier_hides_no_difference(full):
    for small in (0, 1):
        assert divergence(np.float32([1e6, small]), np.float32([1e6, 20]), full=full) is not None
    for outliers in (np.s_[0, 0], np.s_[0], np.s_[:, :8]):
        before = np.random.default_rng(0).normal(size=(64, 64))
        before[outliers] = 2000
        after = before.copy()
        after[1:] += 1
        assert divergence(before, before.astype(ml_dtypes.bfloat16), full=full) is None
        assert divergence(before, after.astype(ml_dtypes.bfloat16), full=full) is not None


@given(arrays(np.int16, st.integers(0, 20), elements=st.integers(-50, 50)))
def test_the_typical_size_is_the_median_magnitude(array):
    sizes = np.abs(array[array != 0])
    expected = np.quantile(sizes, 0.5, method="lower") if sizes.size > 1 else 0
    assert summarize(array).typical == expected


def test_agreement_states_its_tolerance():
    program = with_result(np.float32([1, 2]))
    assert "beyond rtol 3e-05 and atol rtol × each" in diff(program, program).notes[-1]
    assert "beyond rtol 0.1 and atol 2." in diff(program, program, rtol=0.1, atol=2).notes[-1]
