"""Sketches, checksums and the places of extremes, with numpy as the oracle."""

import ml_dtypes
import numpy as np
import pytest

from nbviz.tensors import summarize
from nbviz.tensors.stats.sketch import checksum_of, sketch_of

SHAPES = [(50,), (7, 9), (16, 384), (2, 64, 40, 3), (3, 200, 700), (2, 300_000), (600_000,)]


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_distance_of_sketches_is_that_of_the_tensors(shape):
    x = noise(shape)
    channel = np.zeros(shape, np.float32)
    channel[..., 1] = 1
    for error in (noise(shape, 1), np.ones(shape, np.float32), channel, np.flip(x, -1) - x):
        distance = np.linalg.norm(summarize(x + error).sketch.buckets - summarize(x).sketch.buckets)
        assert 0.7 < distance / np.linalg.norm(error) < 1.3


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_values_and_their_order_count(shape):
    x = noise(shape)
    sketch = summarize(x).sketch
    for other in (
        summarize(x.ravel()).sketch,
        summarize(np.asfortranarray(x)).sketch,
        sketch_of(x),
    ):
        assert other.checksum == sketch.checksum == checksum_of(x)
        np.testing.assert_allclose(other.buckets, sketch.buckets, atol=1e-3)
    x.flat[-1] = np.nextafter(x.flat[-1], np.float32(9))
    assert summarize(x).sketch.checksum != sketch.checksum


@pytest.mark.parametrize("shape", [(5, 7), (2, 8, 30, 30), (2, 3, 300, 400), (64, 32, 3, 3)])
def test_transposing_only_reorders_the_profiles(shape):
    x = noise(shape)
    axes = np.random.default_rng(3).permutation(len(shape))
    profiles, moved = (summarize(a).sketch.profiles for a in (x, x.transpose(axes)))
    for profile, axis in zip(moved, axes, strict=True):
        np.testing.assert_allclose(profile, profiles[axis], atol=1e-2)


def test_masks_are_alike_and_drown_nothing():
    x, hidden = noise((100, 100)), np.triu(np.ones((100, 100), bool), 1)
    fills = (-np.inf, np.finfo(np.float32).min, -1e4)
    first, *others = (summarize(np.where(hidden, np.float32(f), x)).sketch.buckets for f in fills)
    assert np.linalg.norm(first) < 200
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), *SHAPES])
def test_extremes_are_where_they_are_said_to_be(shape, dtype):
    x = np.asarray(noise(shape) * 100).astype(dtype)
    summary = summarize(x)
    assert (x[summary.argmin], x[summary.argmax]) == (x.min(), x.max())


def test_extremes_pass_over_what_is_masked_or_not_finite():
    summary = summarize(np.ma.array([[np.nan, 9, -np.inf], [1, 9, 2]], mask=[[0, 1, 0], [0] * 3]))
    assert (summary.argmin, summary.argmax) == ((1, 0), (1, 1))
    assert summarize(np.float32([np.nan])).argmax is None


def test_only_a_value_that_comes_again_is_not_summarised_again():
    x = np.abs(noise((100, 100)))
    first = summarize(x)
    assert summarize(x.copy()).overview is first.overview
    x[50, 50] = 99
    assert summarize(x).max == 99 != first.max
