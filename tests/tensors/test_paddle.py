import numpy as np
import pytest

from nbviz.render.tensor import tensor
from nbviz.tensors import summarize

paddle = pytest.importorskip("paddle")

VALUES = np.array([[0, 1.5, -2], [4, 0, 0.25]], np.float32)


@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "int8",
        "uint8",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
        "float8_e4m3fn",
    ],
)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (600, 500)])
def test_paddle_reads_as_numpy_does(dtype, shape):
    values = np.resize(np.abs(VALUES), shape)
    x = paddle.to_tensor(values).astype(dtype)
    ours, expected = summarize(x), summarize(values.astype(dtype))
    assert (ours.dtype, ours.shape) == (dtype, shape)
    assert (ours.min, ours.max, ours.mean) == (expected.min, expected.max, expected.mean)
    assert repr(tensor(x)) == ours.text() == expected.text()


def test_autograd_and_views():
    x = paddle.to_tensor(VALUES, stop_gradient=False)
    y = (x * 2).T
    assert repr(tensor(y)[1]).startswith("tensor([3., 0.], grad_fn=<")
    assert "Gradient" not in tensor(x)._repr_html_()
    y.sum().backward()
    assert repr(tensor(x)).endswith("requires_grad=True)")
    assert "norm 4.90" in tensor(x)._repr_html_()


def test_a_retained_gradient_is_shown():
    y = paddle.to_tensor(VALUES, stop_gradient=False) * 2
    y.retain_grads()
    y.sum().backward()
    assert "norm 2.45" in tensor(y)._repr_html_()


def test_state_dict():
    layer = paddle.nn.Linear(3, 4)
    summaries = tensor(layer.state_dict()).summaries
    assert summaries["weight"].max == layer.weight.max().item()
    assert summaries["bias"].zeros == 4


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_sparse(layout):
    dense = paddle.to_tensor(VALUES)
    summary = summarize(dense.to_sparse_coo(2) if layout == "coo" else dense.to_sparse_csr())
    assert (summary.min, summary.zeros, summary.mean) == (-2, 2, pytest.approx(VALUES.mean()))


def test_a_lazy_parameter_says_so():
    with paddle.LazyGuard():
        layer = paddle.nn.Linear(3, 4)
    assert "not initialized" in tensor(layer.weight)._repr_html_()


def test_a_distributed_tensor_shows_its_placement():
    mesh = paddle.distributed.ProcessMesh([0], dim_names=["x"])
    x = paddle.distributed.shard_tensor(VALUES, mesh, [paddle.distributed.Shard(0)])
    assert summarize(x).max == 4
    assert "Shard" in tensor(x)._repr_html_()


def test_static_mode_records_nothing():
    x = paddle.to_tensor(np.resize(VALUES, (600, 500)))
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program := paddle.static.Program()):
            assert summarize(x).max == 4
            assert repr(tensor(x)[0, :2]) == "tensor([0.0000, 1.5000])"
    finally:
        paddle.disable_static()
    assert not program.global_block().ops
