import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nbviz import NbvizError
from nbviz.render.tensor import tensor
from nbviz.tensors import summarize, summary_line
from nbviz.tensors.adapters.jax import _in_boxes


@pytest.mark.parametrize("dtype", ["bool", "int4", "int32", "bfloat16", "float32", "complex64"])
def test_jax_reads_as_numpy_does(dtype):
    values = np.arange(6).reshape(2, 3).astype(dtype)
    x = jnp.asarray(values)
    assert summary_line(summarize(x)) == summary_line(summarize(values))
    assert repr(tensor(x)) == repr(tensor(values))
    assert "jax.Array" in tensor(x)._repr_html_()


def test_the_reader_for_accelerators():
    values = np.arange(600_000.0, dtype=np.float32).reshape(3, -1)
    box = (slice(1, 3), slice(5, 9))
    np.testing.assert_array_equal(_in_boxes(jnp.asarray(values)).fetch(box), values[box])


def test_arrays_without_values_say_why():
    cards = []
    jax.jit(lambda x: cards.append(tensor(x)._repr_html_()))(jnp.ones((2, 3)))
    assert "being traced" in cards[0]
    assert "float32 2×3" in cards[0]
    assert "not numbers" in tensor(jax.random.key(0))._repr_html_()
    deleted = jnp.ones(3)
    deleted.delete()
    assert "deleted" in tensor(deleted)._repr_html_()


def test_an_index_out_of_range_is_not_clamped():
    with pytest.raises(NbvizError, match="out of bounds"):
        tensor(jnp.arange(3))[5]


def test_a_sharded_array_is_read_shard_by_shard():
    code = """
import jax, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from nbviz.render.tensor import tensor

values = np.random.default_rng(0).normal(size=(1000, 600)).astype("float32")
values[700, 400] = np.nan
mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))
for spec in [("data", "model"), (None, "model"), ()]:
    x = jax.device_put(values, NamedSharding(mesh, PartitionSpec(*spec)))
    with jax.transfer_guard_device_to_device("disallow_explicit"):
        ours, html, text = tensor(x).summary, tensor(x)._repr_html_(), repr(tensor(x))
    assert x._npy_value is None, "it was gathered"
    expected = tensor(values).summary
    assert (ours.min, ours.std, ours.first_nonfinite) == (expected.min, expected.std, (700, 400))
    assert text == expected.text()
    assert "4 × cpu" in html and ("model" in html) == bool(spec)
"""
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", code], env=os.environ | flags, check=True)
