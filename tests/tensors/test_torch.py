import random

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch._subclasses import FakeTensorMode
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Shard
from torch.distributed.tensor.debug import CommDebugMode
from torch.utils._python_dispatch import TorchDispatchMode

from nbviz import NbvizError
from nbviz.render.tensor import tensor
from nbviz.tensors import layout, summarize, summary_line
from nbviz.tensors.adapters import open_tensor
from nbviz.tensors.source import Remote

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def numbers(summary):
    names = ["min", "max", "mean", "std", "zeros", "nan", "posinf", "neginf", "first_nonfinite"]
    return [getattr(summary, name) for name in names]


def assert_like(x, dense):
    *ours, first = numbers(summarize(x))
    *expected, expected_first = numbers(summarize(dense.detach().numpy()))
    assert ours == pytest.approx(expected)
    assert first == expected_first
    assert "min" in tensor(x)._repr_html_()


@pytest.fixture
def x():
    return torch.randn(6, 8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "uint16"])
def test_small_dtypes(x, name):
    x = (x.abs() * 9).to(getattr(torch, name)).T[::2]
    assert_like(x, x.double())
    assert summarize(x).dtype == name


def test_conj_and_neg_views(x):
    z = torch.complex(x, x + 1)
    assert_like(z.conj(), z.conj().resolve_conj())
    assert_like(z.conj().imag, -(x + 1))
    assert_like(z.chalf(), z.chalf().cfloat())


def test_header_and_gradient(x):
    x.requires_grad_()
    y = x * 2
    assert "grad_fn=&lt;MulBackward0&gt;" in tensor(y)._repr_html_()
    assert "Gradient" not in tensor(x)._repr_html_()
    y.sum().backward()
    html = tensor(x)._repr_html_()
    for part in ("torch.Tensor", "float32 6×8", "192 B · cpu", "requires_grad", "norm 13.9"):
        assert part in html


@pytest.mark.filterwarnings("error")
def test_displaying_changes_nothing(x):
    leaf = x.repeat(100, 100).requires_grad_()
    y = leaf * 2
    states = lambda: (torch.get_rng_state().tolist(), str(np.random.get_state()), random.getstate())  # noqa: E731
    before, node, copy = states(), y.grad_fn, y.detach().clone()
    for shown in (y, leaf, {"y": y}):
        repr(tensor(shown))
        tensor(shown)._repr_html_()
    assert states() == before
    assert (y.grad_fn, y._version, y.retains_grad, leaf.grad) == (node, 0, False, None)
    assert torch.equal(y, copy)
    assert y.untyped_storage().resizable()
    y.sum().backward()


def test_the_users_modes_see_nothing(x):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            pytest.fail(f"saw {func}")

    half, negated = x.bfloat16(), torch._neg_view(x)
    with Watch():
        assert summarize(half).max > 0
        assert summarize(negated).max > 0
    with FakeTensorMode(), torch.device("meta"):
        found = summarize(negated).max
    assert found == -x.min().item()


def test_what_numpy_cannot_view_is_moved_in_bands():
    """A negated view takes the same path as a tensor on an accelerator."""
    source = open_tensor(torch._neg_view(torch.arange(4e6).reshape(2, 2_000_000)))
    fetch, sizes = source.values.fetch, []

    def counting(box):
        sizes.append((band := fetch(box)).size)
        return band

    source.values = Remote(source.values.shape, counting)
    assert summarize(source).min == -3_999_999
    assert max(sizes) <= layout.BAND


@pytest.mark.parametrize(
    "sparsify",
    [
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        torch.Tensor.to_sparse_csc,
        lambda x: x.to_sparse(1),
        lambda x: x.to_sparse_bsr((2, 2)),
    ],
)
def test_sparse(x, sparsify):
    x = x.relu()
    x[0], x[4, 1], x[3, 5] = 0, torch.nan, torch.inf
    assert_like(sparsify(x), x)
    assert_like(sparsify(torch.zeros(6, 8)), torch.zeros(6, 8))


def test_sparse_is_neither_densified_nor_coalesced_in_place():
    x = torch.sparse_coo_tensor([[5, 5], [7, 7]], [1.0, 2.0], (10**6, 10**6))
    summary = summarize(x)
    assert (summary.min, summary.max, summary.zeros) == (0, 3, 10**12 - 1)
    assert summary.mean == pytest.approx(3e-12, rel=1e-12, abs=0)
    assert not x.is_coalesced()


def test_quantized(x):
    scales, zeros = torch.linspace(0.01, 0.1, 8), torch.arange(8) + 100
    for quantized in (
        torch.quantize_per_tensor(x, 0.1, 3, torch.qint8),
        torch.quantize_per_channel(x, scales, zeros, 1, torch.quint8),
    ):
        assert_like(quantized, quantized.dequantize())


@pytest.mark.parametrize("kind", [torch.strided, torch.jagged])
def test_nested(x, kind):
    nested = torch.nested.nested_tensor([x[:2], x[2:]], layout=kind)
    assert_like(nested, x)
    assert summarize(nested).shape == (2, None, 8)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: torch.empty(3, device="meta"), "meta tensor"),
        (lambda: FakeTensorMode().from_tensor(torch.ones(3)), "fake tensor"),
        (lambda: torch.nn.LazyLinear(3).weight, "not initialized"),
        (lambda: torch.zeros(3, dtype=torch.uint8).view(torch.bits8), "dtype"),
        (lambda: torch.ones(3).to_mkldnn(), "opaque"),
    ],
)
def test_tensors_without_values_say_why(make, why):
    view = tensor(make())
    assert view.summary.mean is None
    assert why in view._repr_html_()
    assert repr(view)


@pytest.mark.parametrize("size", [0, 40])
def test_freed_storage_is_not_read(size):
    x = torch.ones(10**6)
    x.untyped_storage().resize_(size)
    assert "freed" in summary_line(summarize(x))


def test_inside_vmap_and_grad(x):
    lines = []

    def look(row):
        lines.append(summary_line(summarize(row)))
        return row.sum()

    torch.vmap(torch.func.grad(look))(x)
    assert "function transform" in lines[0]


def test_a_real_tensor_can_be_read_inside_a_transform(x):
    found = []
    torch.func.grad(lambda y: found.append(summarize(x).max) or y)(torch.ones(()))
    assert found == [x.max().item()]


def test_a_scalar_expanded_to_forty_billion():
    summary = summarize(torch.tensor(2.5).expand(200_000, 200_000))
    assert (summary.min, summary.mean, summary.count) == (2.5, 2.5, 4 * 10**10)


@pytest.fixture
def mesh(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield init_device_mesh("cpu", (1,))
    dist.destroy_process_group()


@pytest.mark.parametrize("placement", [Shard(0), Partial()], ids=str)
def test_a_dtensor_shows_its_placement_and_starts_no_collective(x, mesh, placement):
    sharded = DTensor.from_local(x, mesh, [placement])
    with CommDebugMode() as communication:
        html = tensor(sharded)._repr_html_()
    assert communication.get_total_counts() == 0
    assert repr(placement) in html
    assert "local shard" in html
    assert_like(sharded, x)
    with pytest.raises(NbvizError, match="collective"):
        tensor(sharded)[0]
