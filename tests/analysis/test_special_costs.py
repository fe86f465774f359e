"""Attention, transforms, interpolation, and values that are not dense, against other counters."""

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import nbviz
from nbviz.analysis import op_cost, op_kind
from nbviz.ir import Op, Storage, Var
from tests.analysis.test_cost import onnx_program, torchs_count


def flops_of(program, kind):
    return sum(op_cost(op).flops for op in program.ops if op_kind(op) == kind)


def traced(function, kind, *shapes):
    return flops_of(nbviz.trace(function, tuple(map(torch.ones, shapes))), kind)


def xlas_count(function, *arrays):
    return jax.jit(function).lower(*arrays).cost_analysis()["flops"]


@pytest.mark.parametrize(
    ("shapes", "grouped"),
    [
        ([(1, 3, 4, 8), (2, 3, 5, 8), (2, 3, 5, 6)], False),
        ([(4, 8), (2, 3, 5, 8), (2, 3, 5, 8)], False),
        ([(1, 3, 4, 8), (1, 3, 5, 8), (2, 3, 5, 8)], False),
        ([(2, 4, 4, 8), (2, 2, 5, 8), (2, 2, 5, 8)], True),
    ],
)
def test_attention_that_broadcasts(shapes, grouped):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=grouped)

    with sdpa_kernel(SDPBackend.MATH):
        expected = torchs_count(attend, *shapes)
    assert traced(attend, "attention", *shapes) == expected


@pytest.mark.parametrize("extra", [{"add_bias_kv": True}, {"add_zero_attn": True}, {"kdim": 6}])
def test_attention_with_extra_keys(extra):
    layer = torch.nn.MultiheadAttention(8, 2, **extra)
    shapes = (3, 2, 8), (5, 2, extra.get("kdim", 8)), (5, 2, 8)
    assert traced(layer, "attention", *shapes) == torchs_count(layer, *shapes)


def test_a_transposed_convolution_in_jax_counts_no_inserted_zeros():
    def spread(x, kernel):
        return jax.lax.conv_transpose(x, kernel, (2, 3), "VALID")

    arrays = np.ones((2, 6, 5, 3), "float32"), np.ones((4, 4, 3, 7), "float32")
    assert flops_of(nbviz.trace(spread, arrays), "conv") == xlas_count(spread, *arrays)


def test_one_transform_costs_the_same_everywhere():
    x = np.ones((3, 16, 5), "float32")
    expected = xlas_count(lambda x: jax.numpy.fft.rfft(x, axis=1), x)
    assert flops_of(nbviz.trace(lambda x: jax.numpy.fft.rfft(x, axis=1), x), "fft") == expected
    for function, shape in [
        (lambda x: torch.fft.rfft(x, dim=1), x.shape),
        (lambda x: torch.fft.fft(x, n=16), (15, 9)),
        (lambda x: torch.fft.rfft(x, n=16), (15, 40)),
        (lambda x: torch.fft.irfft(x), (15, 9)),
        (lambda x: torch.fft.fft2(x), (15, 4, 4)),
        (lambda x: torch.fft.rfftn(x, s=(2, 2, 4)), (15, 2, 2, 4)),
        (lambda x: torch.stft(x, 16, 4, 16, torch.ones(16), return_complex=True), (3, 16)),
    ]:
        assert traced(function, "fft", shape) == expected
    for node in ("y = DFT(x)", "y = DFT<onesided=1>(x)"):
        program = onnx_program("float[15,16,1] x", node, "float[?,?,?]")
        assert flops_of(program, "fft") == expected
    nodes = "s = Constant<value_int=4>() n = Constant<value_int=16>() y = STFT(x, s, , n)"
    assert flops_of(onnx_program("float[3,32,1] x", nodes, "float[3,5,9,2]"), "fft") == expected


@pytest.mark.parametrize(
    ("mode", "in_onnx", "taps"),
    [("nearest", "nearest", 0), ("bilinear", "linear", 4), ("bicubic", "cubic", 16)],
)
def test_interpolation_costs_a_multiply_add_for_each_neighbour(mode, in_onnx, taps):
    expected = 2 * taps * (3 * 8 * 10)
    shape = (1, 3, 4, 5)
    assert traced(torch.nn.Upsample(scale_factor=2, mode=mode), "resample", shape) == expected

    def sample(x, grid):
        return F.grid_sample(x, grid, mode, align_corners=False)

    assert traced(sample, "resample", shape, (1, 8, 10, 2)) == expected
    nodes = f'n = Constant<value_ints=[1,3,8,10]>() y = Resize<mode="{in_onnx}">(x, , , n)'
    program = onnx_program("float[1,3,4,5] x", nodes, "float[?,?,?,?]")
    assert flops_of(program, "resample") == expected


def test_an_unknown_interpolation_is_not_free():
    image = Var("x", (1, 3, 4, 5))
    op = Op("interpolate", {"input": [image]}, {"out": [image]}, {"mode": "lanczos"})
    assert op_cost(op).flops is None


def test_an_einsum_sums_within_an_operand_before_it_multiplies():
    def product(x, y):
        return torch.einsum("ij,jkl->ik", x, y)

    assert traced(product, "linear", (2, 3), (3, 4, 5)) == torchs_count(product, (2, 3), (3, 4, 5))


def matmul(left, right, out, **attrs):
    return op_cost(Op("matmul", {"input": [left], "other": [right]}, {"out": [out]}, attrs)).flops


def test_a_sparse_factor_costs_its_entries():
    sparse = Var("a", (100, 100))
    sparse.storage = Storage("sparse COO", 2000, entries=100)
    assert matmul(sparse, Var("x", (100, 4)), Var("y", (100, 4))) == 2 * 100 * 4


def test_a_mapped_op_costs_each_example():
    operands = Var("a", (2, 3, 7)), Var("b", (7, 3, 4)), Var("c", (7, 2, 4))
    expected = torchs_count(torch.bmm, (7, 2, 3), (7, 3, 4))
    assert matmul(*operands, in_dims=[[2], [0]], out_dims=[[0]]) == expected


def test_a_nested_batch_costs_each_member():
    x, y = Var("x", (2, None, 8)), Var("y", (2, None, 4))
    x.storage = Storage("jagged", 224, members=((2, 8), (5, 8)))
    y.storage = Storage("jagged", 112, members=((2, 4), (5, 4)))
    assert matmul(x, Var("w", (8, 4)), y) == torchs_count(torch.mm, (7, 8), (8, 4))
