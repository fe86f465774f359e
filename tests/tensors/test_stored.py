import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from nbviz.tensors import StoredArray, card_html, stored, summarize


def in_file(array):
    data = np.frombuffer(b"pad" + array.tobytes(), np.uint8)
    return StoredArray(lambda at, n: data[at : at + n].copy(), 3, array.shape, array.dtype)


@given(hnp.array_shapes(max_dims=4, min_side=3, max_side=7), st.data())
def test_any_box_has_the_arrays_own_elements(shape, data):
    array = np.arange(np.prod(shape), dtype="int16").reshape(shape)
    starts = [data.draw(st.integers(0, dim - 1)) for dim in shape]
    box = tuple(
        slice(a, data.draw(st.integers(a + 1, n))) for a, n in zip(starts, shape, strict=True)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "BAND", 1)
        patch.setattr(stored, "_LONGEST_READ", data.draw(st.integers(1, array.size - 1)))
        np.testing.assert_array_equal(in_file(array).source().values.fetch(box), array[box])


@pytest.mark.parametrize("dtype", ["float32", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(9_000_001,), (3, 1500, 2000), (2, 1200, 1200, 3)])
def test_a_large_array_gives_its_card_without_being_in_memory(shape, dtype):
    array = np.random.default_rng(0).standard_normal(shape, "float32").astype(dtype)
    array.flat[5_000_000] = np.nan
    saved = in_file(array)
    tracemalloc.start()
    summary = summarize(saved.source())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert card_html(summary) == card_html(summarize(array))
    assert peak < 0.6 * array.nbytes


@pytest.mark.parametrize("name", ["float32", "int16"])
def test_a_dtype_that_spells_out_its_byte_order(name):
    array = np.arange(6).astype(np.dtype(name).newbyteorder("<"))
    assert summarize(array).max == 5
